package priority

// Level is the priority of work on the accelerator. A greater level goes first.
type Level int8

// The levels, as IDAA names them.
const (
	Low Level = iota
	Normal
	High
	Critical
)

func (l Level) String() string {
	return [...]string{"LOW", "NORMAL", "HIGH", "CRITICAL"}[l]
}
