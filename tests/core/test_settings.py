"""A changed default never changes what an old log means."""

from contemplator.core.baseline import BASELINE
from contemplator.core.settings import SessionSettings


def test_every_stored_setting_has_a_baseline():
    assert set(BASELINE) == set(SessionSettings.model_fields) - {"reminders"}


def test_a_changed_default_is_stored_and_leaves_old_logs_alone():
    class Later(SessionSettings):
        observe_after_tokens: int = 777

    assert Later.of_stored({}).observe_after_tokens == 10_000
    assert SessionSettings.of_stored(Later().to_stored()).observe_after_tokens == 777
