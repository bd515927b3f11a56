"""interPlan (Hallgarten et al., arXiv 2404.07569): its official scenarios, and its families placed on any map."""
