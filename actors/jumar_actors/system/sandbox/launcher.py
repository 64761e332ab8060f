"""A script that restricts itself and then becomes the program: `launcher.py RULES PROGRAM [ARGUMENT]...`.

With no argument it tells whether it can lock files. It runs before every launch, so it imports only modules that are
written in C: `os`, `ctypes` and `struct` would add half to its time.
The calls and their numbers are those of landlock(7), unshare(2), mount_setattr(2) and seccomp(2).
"""

# ruff: noqa: SLF001
import _ctypes
import marshal
import posix
import sys
from _stat import S_ISDIR
from _struct import pack

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF, _MOUNT_SETATTR = 444, 445, 446, 442
_VERSION, _PATH_BENEATH, _NO_NEW_PRIVS = 1, 1, 38
_NEW_MOUNTS, _NEW_USER = 0x20000, 0x10000000
_BIND, _RECURSIVE, _SLAVE = 0x1000, 0x4000, 0x80000
_AT_CWD, _READ_ONLY, _NO_DEVICES = -100, 1, 4
_HAS_CAPABILITY, _DROP_CAPABILITY, _CAP_SYS_ADMIN, _CAP_PERFMON = 23, 24, 21, 38
_SIGPIPE, _PIDFD_OPEN = 13, 434
_SET_SECCOMP, _FILTER, _ALLOW, _UNREACHABLE = 22, 2, 0x7FFF0000, 0x50000 | 101
_LOAD, _IF_EQUAL, _RETURN = 0x20, 0x15, 0x06
CONNECT = {"x86_64": (0xC000003E, 42), "aarch64": (0xC00000B7, 203)}
"""By machine: its number for seccomp, and that of connect(2)."""
COULD_NOT = "Jumar could not start its sandbox, so nothing ran: {}. See: jumar doctor"

_libc = _ctypes.dlopen(None)  # type: ignore[arg-type]


class _Long(_ctypes._SimpleCData):  # type: ignore[type-arg]
    _type_ = "l"


class _Int(_ctypes._SimpleCData):  # type: ignore[type-arg]
    _type_ = "i"


class _Function(_ctypes.CFuncPtr):
    _flags_ = _ctypes.FUNCFLAG_CDECL | _ctypes.FUNCFLAG_USE_ERRNO
    _restype_ = _Int


def _call(name: str, *arguments: int | bytes | None) -> int:
    function = _Function(_ctypes.dlsym(_libc, name))
    result: int = function(*(_Long(it) if isinstance(it, int) else it for it in arguments))
    if result < 0:
        raise OSError(_ctypes.get_errno(), posix.strerror(_ctypes.get_errno()))
    return result


def landlock_version() -> int:
    """Raises `OSError` if the kernel has no Landlock, or has it turned off."""
    return _call("syscall", _CREATE_RULESET, None, 0, _VERSION)


def make_ruleset(handled: int, scoped: int, rules: dict[str, int]) -> int:
    # An older kernel takes a longer struct, as long as what it does not know is zero.
    attributes = pack("=QQQ", handled, 0, scoped)
    ruleset = _call("syscall", _CREATE_RULESET, attributes, len(attributes), 0)
    add = _Function(_ctypes.dlsym(_libc, "syscall"))
    for path, rights in rules.items():
        try:
            target = posix.open(path, posix.O_PATH | posix.O_NOFOLLOW)
        except OSError:
            continue  # It is gone or out of reach. A missing rule allows less, never more.
        add(_Long(_ADD_RULE), _Long(ruleset), _Long(_PATH_BENEATH), pack("=Qi", rights, target), _Long(0))
        posix.close(target)
    return ruleset


def enter(ruleset: int) -> None:
    """Restricts the calling thread, and all that it starts."""
    # With either of these, root reads the variables of any process, whatever Landlock says.
    for capability in (_CAP_SYS_ADMIN, _CAP_PERFMON) if posix.geteuid() == 0 else ():
        if _call("prctl", _HAS_CAPABILITY, capability, 0, 0, 0):
            _call("prctl", _DROP_CAPABILITY, capability, 0, 0, 0)
    _call("prctl", _NO_NEW_PRIVS, 1, 0, 0, 0)
    _call("syscall", _RESTRICT_SELF, ruleset, 0)


def _go_offline() -> None:
    """Makes connect(2) fail. Landlock's rules for the network cover only TCP, and only on newer kernels."""
    machine, connect = CONNECT[posix.uname().machine]
    steps = (
        (_LOAD, 0, 0, 4),
        (_IF_EQUAL, 0, 2, machine),  # a 32-bit program has other numbers, and gets no call at all
        (_LOAD, 0, 0, 0),
        (_IF_EQUAL, 0, 1, connect),
        (_RETURN, 0, 0, _UNREACHABLE),
        (_RETURN, 0, 0, _ALLOW),
    )
    code = (_Long * len(steps)).from_buffer_copy(b"".join(pack("=HBBI", *step) for step in steps))
    _call("prctl", _SET_SECCOMP, _FILTER, pack("HP", len(steps), _ctypes.addressof(code)), 0, 0)


def watch_process(pid: int) -> int:
    """A descriptor that becomes readable at its end. Many builds of Python lack `os.pidfd_open`."""
    return _call("syscall", _PIDFD_OPEN, pid, 0)


def _own_mounts() -> None:
    user, group = posix.geteuid(), posix.getegid()
    _call("unshare", _NEW_MOUNTS | (_NEW_USER if user else 0))
    maps = {"setgroups": "deny", "uid_map": f"{user} {user} 1", "gid_map": f"{group} {group} 1"}
    for name, text in maps.items() if user else ():
        with open(f"/proc/self/{name}", "wb", buffering=0) as file:
            file.write(text.encode())
    _call("mount", None, b"/", None, _RECURSIVE | _SLAVE, None)


def _can_lock() -> bool:
    """Tried in a child, since some systems let a process into a user namespace and then leave it stuck there."""
    if not (child := posix.fork()):
        try:
            _own_mounts()
            posix._exit(0)
        finally:
            posix._exit(1)
    return posix.waitpid(child, 0)[1] == 0


def _lock(name: str, hide: bool = False) -> bool:
    """Landlock cannot close a file in a folder that is open. A read-only mount, which only this process sees, can."""
    path = name.encode(sys.getfilesystemencoding(), "surrogateescape")
    try:
        if hide and S_ISDIR(posix.stat(path).st_mode):
            _call("mount", b"none", path, b"tmpfs", 0, b"mode=0")
        else:
            # Not even root can open a device on a mount that allows none.
            _call("mount", b"/dev/null" if hide else path, path, None, _BIND, None)
        attributes = pack("=QQQQ", _READ_ONLY | _NO_DEVICES, 0, 0, 0)
        _call("syscall", _MOUNT_SETATTR, _AT_CWD, path, 0, attributes, len(attributes))
    except OSError:
        return False
    return True


def main(rules_file: str, *argv: str) -> None:
    with open(rules_file, "rb") as file:
        handled, scoped, rules, locked, holes, to_work_in, is_offline = marshal.loads(file.read())
    posix.unlink(rules_file)
    # Python changes the environment, and ignores this signal. The program must inherit neither.
    with open("/proc/self/environ", "rb") as file:
        variables = dict(entry.split(b"=", 1) for entry in file.read().split(b"\0") if entry.find(b"=") > 0)
    _call("signal", _SIGPIPE, None)
    try:
        if (locked or holes) and _can_lock():
            _own_mounts()
            for path in locked:
                _lock(path)  # If it fails, Custody checks the file all the same.
            for folder, closed in holes.items():
                if all(_lock(path, hide) for path, hide in closed.items()):
                    rules[folder] = rules.get(folder, 0) | to_work_in
        enter(make_ruleset(handled, scoped, rules))
        if is_offline:
            _go_offline()
    except OSError as error:
        print(COULD_NOT.format(error), file=sys.stderr)
        sys.exit(126)
    posix.execve("/bin/sh", ["sh", "-c", 'exec "$@"', "jumar", *argv], variables)


if __name__ == "__main__":
    if sys.argv[1:]:
        main(*sys.argv[1:])
    sys.exit(not _can_lock())
