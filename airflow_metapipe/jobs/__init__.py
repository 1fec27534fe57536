"""One job (stage, test, publish, record), and the runner that does many in this process."""
