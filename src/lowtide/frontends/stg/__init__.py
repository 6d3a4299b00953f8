"""STG: closures, constructors and laziness, compiled through Cmm."""
