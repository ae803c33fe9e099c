"""The terms that a gate offers with an approval, to spare the next such question."""
