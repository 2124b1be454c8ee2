import secrets

import pytest

from tests.support.model_server import error
from tests.support.sessions import Chat


def by_topic(request):
    """Cars lie on one axis, and all else on the other."""
    vectors = [[1, 0] if "car" in text or "automobile" in text else [0, 1] for text in request.body["input"]]
    rows = [
        {"object": "embedding", "index": index, "embedding": vector} for index, vector in enumerate(vectors)
    ]
    return {
        "object": "list",
        "model": request.model,
        "data": rows,
        "usage": {"prompt_tokens": 1, "total_tokens": 1},
    }


@pytest.fixture
def embedding(connect, models):
    prefix = secrets.token_hex(4)
    return lambda model: connect(key_prefix=prefix, embedding_model=model.name, embedding_api_base=models.url)


def test_meaning_is_fused_with_keywords_cached_and_indexed_again_for_another_model(
    embedding, models, tmp_path
):
    first, second = models.add(by_topic), models.add(by_topic)
    client = embedding(first)
    client.session("s").publish(Chat().user("I sold my car").agent("Nice weather").entries)
    client.project(tmp_path).remember("Park the car")
    assert [hit.id for hit in client.session("s").search_conversation("automobile")] == ["e1"]
    assert client.session("s").search("automobile")[0].text == "I sold my car"
    assert client.project(tmp_path).search("automobile")[0].text == "Park the car"
    asked = len(first.requests())
    assert embedding(first).session("s").search_conversation("automobile")
    assert len(first.requests()) == asked
    assert embedding(second).session("s").search_conversation("automobile")
    assert "I sold my car" in second.requests()[0].body["input"]


def test_a_failure_falls_back_to_keywords_and_says_so(embedding, models, caplog):
    session = embedding(models.add(lambda _: error(500, "on fire"))).session("s")
    session.publish(Chat().user("I sold my car").entries)
    assert [hit.id for hit in session.search_conversation("car")] == ["e1"]
    assert "on fire" in caplog.text
