package config

import (
	"fmt"
	"strings"

	"github.com/BurntSushi/toml"
	"github.com/alecthomas/kong"
)

// Records is a flag that a file gives as [[name]] tables, and a command line as inline tables:
// --name '{a = 1, b = "x"}, {a = 2}'.
type Records[T any] []T

// Decode implements kong.MapperValue.
func (r *Records[T]) Decode(ctx *kong.DecodeContext) error {
	token, err := ctx.Scan.PopValue("table")
	if err != nil {
		return err
	}
	var document strings.Builder
	if inline, ok := token.Value.(string); ok {
		fmt.Fprintf(&document, "list = [%s]", inline)
	} else if err := toml.NewEncoder(&document).Encode(map[string]any{"list": token.Value}); err != nil {
		return err
	}
	var decoded struct{ List []T }
	keys, err := toml.Decode(document.String(), &decoded)
	if err != nil {
		return err
	}
	if unknown := keys.Undecoded(); len(unknown) > 0 {
		return fmt.Errorf("unknown key %q", unknown[0][1:].String())
	}
	*r = append(*r, decoded.List...)
	return nil
}
