package priority

import "accelproxy/internal/replica"

// Level is the priority of work on the accelerator, which is part of the node's contract.
type Level = replica.Priority

// The levels.
const (
	Low      = replica.Low
	Normal   = replica.Normal
	High     = replica.High
	Critical = replica.Critical
)
