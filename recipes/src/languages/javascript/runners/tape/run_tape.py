"""Runs each file of tape's tests as a program."""

from node_launch import main, one_by_one

if __name__ == "__main__":
    main(one_by_one("tape_hook.cjs"))
