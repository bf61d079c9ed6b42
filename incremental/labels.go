package incremental

import (
	"fmt"
	"regexp"

	"accelproxy/incremental/bucket"
	"accelproxy/incremental/source"
	"accelproxy/incremental/table"
	"accelproxy/internal/array"
)

// The copy and the stream hold an enum's values as their labels, which DDL can change.

var arrayItem = regexp.MustCompile(table.ArrayItem)

// spell writes a label as it stands in the column's values.
func spell(a source.Attribute, label string) string {
	if a.Array {
		return string(array.Quote(nil, []byte(label)))
	}
	return label
}

// renamings lists the labels that differ under a later layout.
func (l *layout) renamings(next *layout) (renamings []table.Renaming) {
	for _, c := range l.Table.Columns {
		was, now := l.Source.Attributes[c.Number-1], next.Source.Attributes[c.Number-1]
		labels := map[string]string{}
		for oid, label := range was.Labels {
			if label.Text != now.Labels[oid].Text && next.index(c.Number) >= 0 {
				labels[spell(was, label.Text)] = spell(now, now.Labels[oid].Text)
			}
		}
		if len(labels) > 0 {
			renamings = append(renamings, table.Renaming{Column: c.Number, Array: was.Array, Labels: labels})
		}
	}
	return renamings
}

// printedOtherwise reports that a value may have had another text since an earlier description. A transaction that
// was open then can still commit changes with that text.
func printedOtherwise(earlier, d source.Description) bool {
	for i, was := range earlier.Attributes[:min(len(earlier.Attributes), len(d.Attributes))] {
		now := d.Attributes[i]
		if now.Dropped || was.Versions == now.Versions {
			continue
		}
		for oid, label := range was.Labels {
			if label != now.Labels[oid] {
				return true
			}
		}
		if was.Labels == nil {
			return true
		}
	}
	return false
}

// enumReader gives the present labels for the labels in changes that were made between two descriptions of a column.
type enumReader struct {
	array   bool
	present map[string][]byte
}

// newEnumReader accepts the label of a changed value only if no other has changed. Two may have swapped labels for a while.
func newEnumReader(was, now source.Attribute) enumReader {
	r := enumReader{now.Array, make(map[string][]byte, len(now.Labels))}
	var changed []uint32
	for oid, label := range now.Labels {
		if label == was.Labels[oid] || was.Versions == now.Versions {
			r.present[spell(now, label.Text)] = []byte(spell(now, label.Text))
		} else {
			changed = append(changed, oid)
		}
	}
	if len(changed) == 1 {
		present := spell(now, now.Labels[changed[0]].Text)
		r.present[present] = []byte(present)
		if earlier, ok := was.Labels[changed[0]]; ok {
			r.present[spell(now, earlier.Text)] = []byte(present)
		}
	}
	return r
}

var errUnknownLabel = fmt.Errorf("%w: one has an enum's label that cannot be matched to its value", bucket.ErrDiverged)

func (r enumReader) read(value []byte) (_ []byte, err error) {
	label := func(text []byte) []byte {
		present, ok := r.present[string(text)]
		if !ok {
			err = errUnknownLabel
		}
		return present
	}
	if !r.array {
		value = label(value)
		return value, err
	}
	value = arrayItem.ReplaceAllFunc(value, func(item []byte) []byte {
		if item[len(item)-1] == '{' || string(item) == "," || string(item) == "}" || string(item) == "NULL" {
			return item
		}
		return label(item)
	})
	return value, err
}
