import datetime
import os

from kcpp.stories import backups, stories
from tests.stories.samples import create, take_in
from tests.support.app_client import chain


def test_a_week_of_days_and_the_first_of_six_months_are_kept(store, tmp_path):
    create(store, add=chain("Hello"))
    for days in range(0, 250, 10):
        store(backups.back_up_if_due, tmp_path / "kept", datetime.date(2030, 1, 1) + datetime.timedelta(days))
    latest = ["08-29", "08-19", "08-09", "07-30", "07-20", "07-10", "06-30"]
    firsts = ["06-10", "05-01", "04-01", "03-02"]
    assert [backups.day_of(each)[5:] for each in backups.newest_first(tmp_path / "kept")] == latest + firsts


def test_todays_is_renewed_after_an_hour_and_imports_back(store, tmp_path):
    def titles_in_the_backup():
        store(backups.back_up_if_due, folder)
        take_in(other := store.another(), "backup.zip", backups.newest_first(folder)[0].read_bytes())
        return {each["title"] for each in other(stories.summaries)}

    store(backups.back_up_if_due, folder := tmp_path / "kept")
    assert not folder.exists()
    create(store, title="First")
    assert titles_in_the_backup() == {"First"}
    create(store, title="Second")
    assert titles_in_the_backup() == {"First"}
    (backup,) = folder.iterdir()
    os.utime(backup, (0, backup.stat().st_mtime - backups.SECONDS_BETWEEN))
    assert (titles_in_the_backup(), backup.stat().st_mode & 0o077) == ({"First", "Second"}, 0)
