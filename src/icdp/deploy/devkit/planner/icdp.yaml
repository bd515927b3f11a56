# Hydra changes the working folder, so give absolute paths.
icdp:
  _target_: icdp_plugin.IcdpPlanner
  _convert_: all
  python: ???   # the Python in which icdp is installed
  planner: ???  # as for `icdp eval`
  store: ???    # any store that holds the scenarios' maps
  seed: 0
  device: null
  refine: false
