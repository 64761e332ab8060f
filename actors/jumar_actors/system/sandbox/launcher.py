"""A script that restricts itself and then becomes the program: `launcher.py RULES PROGRAM [ARGUMENT]...`.

It runs before every launch, so it imports next to nothing. With no argument it tells whether it can lock files.
The calls and their numbers are those of landlock(7), unshare(2) and mount_setattr(2).
"""

import ctypes
import marshal
import os
import struct
import sys

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF, _MOUNT_SETATTR = 444, 445, 446, 442
_VERSION, _PATH_BENEATH, _NO_NEW_PRIVS = 1, 1, 38
_NEW_MOUNTS, _NEW_USER = 0x20000, 0x10000000
_BIND, _RECURSIVE, _SLAVE = 0x1000, 0x4000, 0x80000
_AT_CWD, _READ_ONLY, _NO_DEVICES = -100, 1, 4
_SIGPIPE = 13

_libc = ctypes.CDLL(None, use_errno=True)


def _call(function: str, *arguments: int | bytes | None) -> int:
    result: int = getattr(_libc, function)(*(ctypes.c_long(it) if isinstance(it, int) else it for it in arguments))
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def landlock_version() -> int:
    """Raises `OSError` if the kernel has no Landlock, or has it turned off."""
    return _call("syscall", _CREATE_RULESET, None, 0, _VERSION)


def _restrict(handled: int, scoped: int, rules: dict[str, int]) -> None:
    # An older kernel takes a longer struct, as long as what it does not know is zero.
    attributes = struct.pack("=QQQ", handled, 0, scoped)
    ruleset = _call("syscall", _CREATE_RULESET, attributes, len(attributes), 0)
    for path, rights in rules.items():
        try:
            target = os.open(path, os.O_PATH | os.O_NOFOLLOW)
            _call("syscall", _ADD_RULE, ruleset, _PATH_BENEATH, struct.pack("=Qi", rights, target), 0)
            os.close(target)
        except OSError:
            continue  # It is gone or out of reach. A missing rule allows less, never more.
    _call("prctl", _NO_NEW_PRIVS, 1, 0, 0, 0)
    _call("syscall", _RESTRICT_SELF, ruleset, 0)


def _own_mounts() -> None:
    user, group = os.geteuid(), os.getegid()
    _call("unshare", _NEW_MOUNTS | (_NEW_USER if user else 0))
    maps = {"setgroups": "deny", "uid_map": f"{user} {user} 1", "gid_map": f"{group} {group} 1"}
    for name, text in maps.items() if user else ():
        with open(f"/proc/self/{name}", "wb", buffering=0) as file:
            file.write(text.encode())
    _call("mount", None, b"/", None, _RECURSIVE | _SLAVE, None)


def _can_lock() -> bool:
    """Tried in a child, since some systems let a process into a user namespace and then leave it stuck there."""
    if not (child := os.fork()):
        try:
            _own_mounts()
            os._exit(0)
        finally:
            os._exit(1)
    return os.waitpid(child, 0)[1] == 0


def _lock(name: str, hide: bool = False) -> bool:
    """Landlock cannot close a file in a folder that is open. A read-only mount, which only this process sees, can."""
    path = os.fsencode(name)
    try:
        if hide and os.path.isdir(path):
            _call("mount", b"none", path, b"tmpfs", 0, b"mode=0")
        else:
            # Not even root can open a device on a mount that allows none.
            _call("mount", b"/dev/null" if hide else path, path, None, _BIND, None)
        attributes = struct.pack("=QQQQ", _READ_ONLY | _NO_DEVICES, 0, 0, 0)
        _call("syscall", _MOUNT_SETATTR, _AT_CWD, path, 0, attributes, len(attributes))
    except OSError:
        return False
    return True


def main(rules_file: str, *argv: str) -> None:
    with open(rules_file, "rb") as file:
        handled, scoped, rules, locked, holes, to_work_in = marshal.loads(file.read())
    os.unlink(rules_file)
    # Python changes the environment, and ignores this signal. The program must inherit neither.
    with open("/proc/self/environ", "rb") as file:
        variables = dict(entry.split(b"=", 1) for entry in file.read().split(b"\0") if entry.find(b"=") > 0)
    _libc.signal(_SIGPIPE, None)
    try:
        if (locked or holes) and _can_lock():
            _own_mounts()
            for path in locked:
                _lock(path)  # If it fails, Custody checks the file all the same.
            for folder, closed in holes.items():
                if all(_lock(path, hide) for path, hide in closed.items()):
                    rules[folder] = rules.get(folder, 0) | to_work_in
        _restrict(handled, scoped, rules)
    except OSError as error:
        print(f"Jumar could not start its sandbox, so nothing ran: {error}. See: jumar doctor", file=sys.stderr)
        sys.exit(126)
    os.execve("/bin/sh", ["sh", "-c", 'exec "$@"', "jumar", *argv], variables)


if __name__ == "__main__":
    if sys.argv[1:]:
        main(*sys.argv[1:])
    sys.exit(not _can_lock())
