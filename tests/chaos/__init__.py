"""The fault campaign: guarded jobs on lab hosts, seeded faults, and a checker that takes nothing from the guards."""
