import re

from manual.pages import PAGES

from icdp.training.settings import Settings


def test_the_page_gives_every_setting_with_its_default():
    rows = re.findall(r"^\| (`.*?) \| (.*?) \|", PAGES["settings.md"], re.M)
    listed = {
        k.strip("`"): v for keys, values in rows for k, v in zip(keys.split(", "), values.split(", "), strict=True)
    }
    assert listed.keys() == Settings().flat().keys()
    assert Settings().changed(listed) == Settings()
