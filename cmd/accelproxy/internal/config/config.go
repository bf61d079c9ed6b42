// Package config gives every flag a key in a TOML file. A flag outranks its variable, which outranks the file.
package config

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/BurntSushi/toml"
	"github.com/alecthomas/kong"
)

// File is a kong.Resolver. One file can serve every command.
type File struct {
	path   string
	values map[string]any
}

// Load reads a file, and refuses a key that is no flag of app.
func Load(path string, app *kong.Application) (*File, error) {
	var document map[string]any
	if _, err := toml.DecodeFile(path, &document); err != nil {
		// The parser's message can quote a value, which may be a password.
		if syntax, ok := errors.AsType[toml.ParseError](err); ok {
			return nil, fmt.Errorf("%s, line %d, column %d: not valid TOML in UTF-8; write each key once, as key = \"value\"",
				path, syntax.Position.Line, syntax.Position.Col)
		}
		return nil, err
	}
	flags := map[string]bool{}
	_ = kong.Visit(app, func(node kong.Visitable, next kong.Next) error {
		if flag, ok := node.(*kong.Flag); ok && len(flag.Envs) > 0 && flag.Name != "config" {
			flags[flag.Name] = true
		}
		return next(nil)
	})
	file := &File{path, map[string]any{}}
	return file, file.add("", document, flags)
}

// add reads key = value under [section] as the flag --section-key.
func (f *File) add(section string, table map[string]any, flags map[string]bool) error {
	for _, key := range slices.Sorted(maps.Keys(table)) {
		name := strings.NewReplacer("_", "-", ".", "-").Replace(strings.ToLower(section + key))
		_, twice := f.values[name]
		switch inner, nested := table[key].(map[string]any); {
		case nested:
			if err := f.add(section+key+".", inner, flags); err != nil {
				return err
			}
		case !flags[name]:
			return fmt.Errorf("%s: unknown key %q; the keys are the flags that accelproxy serve --help lists", f.path, section+key)
		case twice:
			return fmt.Errorf("%s: the key %q is given twice", f.path, section+key)
		default:
			f.values[name] = table[key]
		}
	}
	return nil
}

// Validate implements kong.Resolver. Load has done the work.
func (*File) Validate(*kong.Application) error { return nil }

// Resolve implements kong.Resolver.
func (f *File) Resolve(_ *kong.Context, _ *kong.Path, flag *kong.Flag) (any, error) {
	if slices.ContainsFunc(flag.Envs, func(name string) bool { return os.Getenv(name) != "" }) {
		return nil, nil
	}
	switch value := f.values[flag.Name].(type) {
	case int64, float64:
		// As on the command line, so that a time without a unit is refused and not read as nanoseconds.
		return fmt.Sprint(value), nil
	default:
		return value, nil
	}
}
