package history

// Reread takes up the choices that another process has stored. Unreadable ones switch acceleration off, as in Open.
func (h *History) Reread() {
	h.saving.Lock()
	defer h.saving.Unlock()
	stored, _ := Open(h.path)
	h.choices.Store(stored.choices.Load())
}
