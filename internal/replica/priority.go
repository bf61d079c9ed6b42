package replica

// Priority is that of work on the accelerator. A greater one goes first.
type Priority int8

// The priorities, as IDAA names them.
const (
	Low Priority = iota
	Normal
	High
	Critical
)

func (p Priority) String() string {
	return [...]string{"LOW", "NORMAL", "HIGH", "CRITICAL"}[p]
}
