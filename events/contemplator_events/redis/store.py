"""One Redis server and key prefix: the connection, the scripts, and failures in plain words."""

from collections.abc import Callable
from functools import cache
from importlib.resources import files
from typing import Any, TypeVar
from urllib.parse import urlsplit

import redis
from redis.commands.core import Script

from contemplator_events.errors import BadInput, Unavailable

T = TypeVar("T")

CONNECT_SECONDS = 5
REPLY_SECONDS = 30
OLDEST_VERSION = (6, 2)


@cache
def _source(name: str) -> str:
    folder = files(__package__) / "lua"
    return (folder / "prelude.lua").read_text("utf-8") + (folder / f"{name}.lua").read_text("utf-8")


def public_url(url: str) -> str:
    """The URL without its user, password and options, which is all that may be printed."""
    scheme, _, rest = url.rpartition("://")
    return f"{scheme}://{rest.rpartition('@')[2].partition('?')[0]}".removeprefix("://")


class Store:
    """A Redis client and the key prefix that all its keys start with."""

    def __init__(self, client: redis.Redis, prefix: str, address: str = "Redis") -> None:
        self.redis = client
        self.prefix = prefix
        self.address = address
        self.revive: Callable[[], None] = lambda: None
        """Called before the one retry of a command whose connection failed."""
        self.advice = ""
        """What to add when that retry fails too."""
        self._scripts: dict[str, Script] = {}

    @classmethod
    def open(cls, url: str, prefix: str) -> "Store":
        try:
            if urlsplit(url).scheme not in ("redis", "rediss", "unix"):
                raise ValueError
            client = redis.Redis.from_url(
                url, protocol=2, socket_connect_timeout=CONNECT_SECONDS, socket_timeout=REPLY_SECONDS
            )
        except ValueError:
            # The parser's own message can quote a part of the password.
            raise BadInput(
                "the Redis URL is not valid: use redis://, rediss:// or unix://, "
                "and percent-encode special characters in the password"
            ) from None
        return cls(client, prefix, f"Redis at {public_url(url)}")

    def key(self, *parts: str) -> str:
        return ":".join((self.prefix, *parts))

    def script(self, name: str, *args: bytes | str | int) -> Any:
        if name not in self._scripts:
            self._scripts[name] = self.redis.register_script(_source(name))
        return self.run(lambda _: self._scripts[name](args=(self.prefix, *args)))

    def run(self, command: Callable[[Any], T]) -> T:
        """Run a command on the client. It must be safe to repeat: a lost reply looks like a lost request."""
        try:
            try:
                return command(self.redis)
            except redis.AuthenticationError:
                raise
            except redis.ConnectionError:
                self.revive()
            except redis.ResponseError as error:
                if not isinstance(error, redis.ReadOnlyError) and "READONLY" not in str(error):
                    raise
                # After a failover the address leads to the new primary, but open connections do not.
                self.redis.connection_pool.disconnect(inuse_connections=False)
            return command(self.redis)
        except redis.AuthenticationError:
            raise Unavailable(f"{self.address} refused the user name or password") from None
        except (redis.ConnectionError, redis.TimeoutError) as error:
            raise Unavailable(f"cannot reach {self.address}: {error}{self.advice}") from None
        except redis.RedisError as error:
            raise Unavailable(f"{self.address} refused a command: {error}") from None

    def now(self) -> int:
        """The server's clock, in milliseconds. It is the one that all machines share."""
        seconds, microseconds = self.run(lambda client: client.time())
        return int(seconds * 1000 + microseconds // 1000)

    def check(self) -> None:
        """Fail now, and by name, on a server that cannot hold the log."""
        reply = self.run(lambda client: client.execute_command("HELLO"))
        hello = dict(zip(reply[::2], reply[1::2], strict=True))
        if hello.get(b"mode") == b"cluster":
            raise Unavailable(f"{self.address} is a Redis Cluster, which is not supported: use one server")
        version = hello[b"version"].decode()
        if tuple(map(int, version.split(".")[:2])) < OLDEST_VERSION:
            raise Unavailable(f"{self.address} has version {version}: use Redis 6.2 or newer, or Valkey")

    def close(self) -> None:
        self.redis.close()
        self.redis.connection_pool.disconnect()
