import pytest

import icdp


@pytest.fixture(scope="session")
def stages(tmp_path_factory):
    """Three generated roads for each family."""
    folder = tmp_path_factory.mktemp("stages") / "store"
    icdp.generate(folder, family="interplan", scenarios=24, workers=1)
    return folder
