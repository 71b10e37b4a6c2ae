"""Runs each file of tests for Node's own runner as a program, as `node --test` does."""

from node_launch import main, one_by_one

if __name__ == "__main__":
    main(one_by_one("node_test_hook.cjs"))
