package groom

// Between runs work unless a table is being groomed, and reports whether it did. A grooming copies a table as it
// was at the start, so it would undo what work does to the table's stored expressions.
func (g *Groomer) Between(work func() error) (ran bool, err error) {
	if !g.working.TryAcquire(1) {
		return false, nil
	}
	defer g.working.Release(1)
	return true, work()
}
