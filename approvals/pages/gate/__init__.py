"""A gate: exactly what happens if I approve?"""
