package frontend

import (
	"bytes"
	"slices"
)

// parameters are the settings that the backend reports.
type parameters struct {
	values map[string]string
	// styles joins those that literals are read under.
	styles string
	// reports are ParameterStatus messages that wait for the client's next ReadyForQuery.
	reports []byte
}

// note takes the body of a ParameterStatus.
func (p *parameters) note(body []byte) {
	if p.values == nil {
		p.values = map[string]string{}
	}
	name, value, _ := bytes.Cut(bytes.TrimSuffix(body, nul), nul)
	p.values[string(name)] = string(value)
	p.styles = p.values["TimeZone"] + ";" + p.values["DateStyle"] + ";" + p.values["IntervalStyle"]
}

// clientOnlyEncodings can have a quote or a backslash as the second byte of a character.
var clientOnlyEncodings = []string{"SJIS", "SHIFT_JIS_2004", "BIG5", "GBK", "UHC", "GB18030", "JOHAB"}

// scannable reports whether our scanner finds the same tokens as the backend's.
func (p *parameters) scannable() bool {
	return p.values["standard_conforming_strings"] == "on" && !slices.Contains(clientOnlyEncodings, p.values["client_encoding"])
}
