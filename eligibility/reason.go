package eligibility

import (
	"cmp"
	"fmt"
	"log/slog"
	"runtime/debug"
)

// Reason is the stable name of a cause for staying on the source.
type Reason string

// The reasons.
const (
	NoAccelerator  Reason = "no_accelerator"
	SwitchedOff    Reason = "acceleration_off"
	ModeNone       Reason = "mode_none"
	NoGain         Reason = "no_gain"
	NotReadOnly    Reason = "not_read_only"
	Transaction    Reason = "transaction_state"
	Cursor         Reason = "scrollable_cursor"
	Unsupported    Reason = "unsupported_expression"
	NotAccelerated Reason = "table_not_accelerated"
	Altered        Reason = "table_altered"
	Behind         Reason = "data_not_current"
	RowSecurity    Reason = "row_security"
	Setting        Reason = "session_setting"
	DataError      Reason = "data_error"
	NoTable        Reason = "no_user_table"
	TooComplex     Reason = "too_complex"
	Barred         Reason = "failed_validation"
	Failback       Reason = "failback"
)

// Guidance explains a reason. Db2 is the matching reason code of SQLCODE -4742, or 0.
type Guidance struct {
	Reason Reason
	Db2    int
	Advice string
}

// Reasons lists every reason, for messages and for the manual.
var Reasons = []Guidance{
	{NoAccelerator, 1, "Check accel.status: no accelerator answered."},
	{SwitchedOff, 1, "Switch acceleration back on."},
	{ModeNone, 2, "Set accel.mode to another value."},
	{NoGain, 3, "Nothing to do: the source is as fast. Set accel.min_cost to 0 to skip this test."},
	{NotReadOnly, 4, "Leave out FOR UPDATE, INTO and statements that write."},
	{Transaction, 0, "Run the query in a transaction that has not written its tables. A SERIALIZABLE one must be READ ONLY DEFERRABLE."},
	{Cursor, 6, "Send the query without DECLARE, or have it sort or aggregate to under 32 MiB."},
	{Unsupported, 11, "Rewrite the query without that construct."},
	{NotAccelerated, 12, "See accel.tables, and add the table with CALL accel.add_tables."},
	{Altered, 14, "Try again shortly: the copy follows the change by itself."},
	{Behind, 0, "Raise accel.wait_for_data, or allow staleness with accel.refresh_age."},
	{RowSecurity, 0, "Rewrite that part of the policy, or make it a STABLE function of constants."},
	{Setting, 0, "Reset that setting."},
	{DataError, 0, "Nothing to do: PostgreSQL gives its own answer or error for such values."},
	{NoTable, 0, "Nothing to do: queries of the catalog or of no table belong to the source."},
	{TooComplex, 0, "Split the query."},
	{Barred, 0, "See accel.validations: this shape once gave a different answer."},
	{Failback, 0, "Check the log: the accelerator failed, so the source answered."},
}

// Advice says what to do about the reason.
func (r Reason) Advice() string {
	for _, g := range Reasons {
		if g.Reason == r {
			return g.Advice
		}
	}
	return ""
}

// Refusal is the verdict that a query stays on the source.
type Refusal struct {
	Reason Reason
	// Detail names the construct or table, never a value.
	Detail string
	// Remedy, if set, fits the detail better than the reason's own advice.
	Remedy string
}

// Advice says what to do about the refusal.
func (r *Refusal) Advice() string { return cmp.Or(r.Remedy, r.Reason.Advice()) }

func (r *Refusal) Error() string {
	if r.Detail == "" {
		return string(r.Reason)
	}
	return string(r.Reason) + ": " + r.Detail
}

// Refuse builds a Refusal.
func Refuse(reason Reason, format string, args ...any) *Refusal {
	return &Refusal{Reason: reason, Detail: fmt.Sprintf(format, args...)}
}

type abandoned struct{ err error }

// Abandon unwinds to the nearest Catch. The binder and the printer recurse deeply and have a single way to
// fail, so they do not thread an error through every call.
func Abandon(err error) { panic(abandoned{err}) }

// Unsupportedf abandons the query over a construct.
func Unsupportedf(format string, args ...any) { Abandon(Refuse(Unsupported, format, args...)) }

// Must abandons the query on an error.
func Must[T any](value T, err error) T {
	if err != nil {
		Abandon(err)
	}
	return value
}

// Catch is deferred around code that may Abandon. A bug in it costs one query's acceleration, not the proxy.
func Catch(err *error) {
	switch thrown := recover().(type) {
	case nil:
	case abandoned:
		*err = thrown.err
	default:
		slog.Error("a query stays on the source because of a bug", "panic", thrown, "stack", string(debug.Stack()))
		*err = Refuse(Unsupported, "internal error: %v", thrown)
	}
}

// Why words a refusal of something other than a query, such as the definition of a summary.
func (r *Refusal) Why() string {
	if r.Reason == Unsupported {
		return r.Detail
	}
	return r.Error()
}
