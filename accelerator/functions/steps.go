package functions

import (
	"bytes"
	"errors"
	"slices"
	"strconv"
	"strings"

	capi "github.com/duckdb/duckdb-go-bindings"
	lru "github.com/hashicorp/golang-lru/v2"

	"accelproxy/accelerator/duck"
)

// cachedSteps is how many step functions stay parsed.
const cachedSteps = 64

const microsPerSecond = 1_000_000

var errSteps = errors.New(`steps must be "start:value,..." in ascending order`)

// steps is a step function. values[i] holds before starts[i]; nil is NULL.
type steps struct {
	starts []int64
	values []*int64
}

type stepCache struct{ parsed *lru.Cache[string, *steps] }

// stepShift moves a timestamp by the offset that holds for it. Starts and offsets are given in seconds.
func stepShift() duck.Function {
	parsed, _ := lru.New[string, *steps](cachedSteps)
	return duck.Function{
		Name: "step_shift", Parameters: []capi.Type{capi.TypeTimestamp, capi.TypeVarchar}, Result: capi.TypeTimestamp,
		Call: stepCache{parsed}.call,
	}
}

func (c stepCache) call(in duck.Chunk, out *duck.Vector) error {
	var text []byte
	var current *steps
	return strictly(in, out, func(row int) (err error) {
		if given := in.Columns[1].Bytes(row); current == nil || !bytes.Equal(given, text) {
			if current, err = c.get(given); err != nil {
				return err
			}
			text = given
		}
		i, exact := slices.BinarySearch(current.starts, *duck.At[int64](&in.Columns[0], row))
		if exact {
			i++
		}
		if value := current.values[i]; value != nil {
			*duck.At[int64](out, row) = *duck.At[int64](&in.Columns[0], row) + *value*microsPerSecond
		} else {
			out.SetNull(row)
		}
		return nil
	})
}

func (c stepCache) get(text []byte) (*steps, error) {
	if s, ok := c.parsed.Get(string(text)); ok {
		return s, nil
	}
	s, err := parseSteps(string(text))
	if err == nil {
		c.parsed.Add(string(text), s)
	}
	return s, err
}

func parseSteps(text string) (*steps, error) {
	s := &steps{values: []*int64{nil}}
	for step := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' }) {
		from, to, ok := strings.Cut(step, ":")
		start, err := strconv.ParseInt(from, 10, 64)
		if start *= microsPerSecond; !ok || err != nil || len(s.starts) > 0 && start <= s.starts[len(s.starts)-1] {
			return nil, errSteps
		}
		var value *int64
		if to != "" {
			n, err := strconv.ParseInt(to, 10, 64)
			if err != nil {
				return nil, errSteps
			}
			value = &n
		}
		s.starts, s.values = append(s.starts, start), append(s.values, value)
	}
	return s, nil
}
