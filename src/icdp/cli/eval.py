def eval() -> None:
    raise NotImplementedError
