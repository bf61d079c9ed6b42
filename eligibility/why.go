package eligibility

// Why words a refusal of something other than a query, such as the definition of a summary.
func (r *Refusal) Why() string {
	if r.Reason == Unsupported {
		return r.Detail
	}
	return r.Error()
}
