package duck

import capi "github.com/duckdb/duckdb-go-bindings"

// Appender gathers rows for a table. Writing them costs as much as a statement, however few they are.
type Appender struct {
	raw capi.Appender
}

// NewAppender makes an appender, which must be discarded in the end. If it names only some columns, the others are left NULL.
func (c *Conn) NewAppender(table string, columns ...string) (*Appender, error) {
	a := new(Appender)
	err := a.check(capi.AppenderCreate(c.Raw, "", table, &a.raw))
	// Naming takes time with the square of the columns.
	if err == nil && len(columns) == int(capi.AppenderColumnCount(a.raw)) {
		return a, nil
	}
	for i := 0; err == nil && i < len(columns); i++ {
		err = a.check(capi.AppenderAddColumn(a.raw, columns[i]))
	}
	if err != nil {
		capi.AppenderDestroy(&a.raw)
		return nil, err
	}
	return a, nil
}

// Append copies a chunk.
func (a *Appender) Append(chunk capi.DataChunk) error {
	return a.check(capi.AppendDataChunk(a.raw, chunk))
}

// Flush writes the rows.
func (a *Appender) Flush() error { return a.check(capi.AppenderFlush(a.raw)) }

// Discard drops the rows that are not written yet, and the appender.
func (a *Appender) Discard() {
	capi.AppenderClear(a.raw)
	capi.AppenderDestroy(&a.raw)
}

func (a *Appender) check(state capi.State) error {
	if state != capi.StateError {
		return nil
	}
	data := capi.AppenderErrorData(a.raw)
	defer capi.DestroyErrorData(&data)
	return &Error{capi.ErrorDataErrorType(data), capi.ErrorDataMessage(data)}
}
