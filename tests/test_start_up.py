"""What is put off at start-up behaves as if it had not been."""

import re
import subprocess
import sys
from dataclasses import field, replace
from importlib import import_module
from pkgutil import walk_packages

import pytest

import controller
from controller.model.frozen import frozen
from controller.model.regex import Uncompiled, regex


def test_every_pattern_compiles():
    names = [each.name for each in walk_packages(controller.__path__, "controller.") if ".hosts." not in each.name]
    patterns = [each for name in names for each in vars(import_module(name)).values() if type(each) is Uncompiled]
    assert len(patterns) > 100
    assert {type(each.search.__self__) for each in patterns} == {re.Pattern}


def test_a_pattern_keeps_its_flags_and_fails_only_when_used():
    assert regex("a+", re.IGNORECASE).findall("aA b A") == ["aA", "A"]
    broken = regex("(")
    with pytest.raises(re.error):
        broken.search("")


@pytest.mark.parametrize("slots", [False, True])
@pytest.mark.parametrize("heir_first", [False, True])
def test_the_first_instance_of_a_frozen_class_is_like_any_later_one(slots, heir_first):
    @frozen(slots=slots)
    class Base:
        name: str
        items: tuple = field(default_factory=tuple)
        key: str = field(default="", kw_only=True, compare=False, repr=False)

    @frozen(slots=slots)
    class Heir(Base):
        size: int = 1

    class Plain(Base):
        pass

    for cls in [Heir, Plain, Base] if heir_first else [Base, Plain, Heir]:
        first, later = cls("a", key="secret"), cls(name="a")
        assert (type(first), first.items, first.key, first, hash(first)) == (cls, (), "secret", later, hash(later))
        assert replace(first, name="b") != first and "secret" not in repr(first)
    assert Heir("a", (), 2).size == 2
    with pytest.raises(TypeError):
        Base("a", (), 2)


def test_the_quick_exit_comes_after_threads_and_exit_handlers_and_keeps_the_status():
    script = """
import atexit, threading
from controller import __main__
from controller.cli import main

def run(*_):
    atexit.register(print, "handler", end="")
    threading.Timer(0.05, print, ["thread"]).start()
    return 3

main.run = run
__main__.main()
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (3, "thread\nhandler", "")
