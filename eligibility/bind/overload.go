package bind

import (
	"slices"
	"strings"

	"accelproxy/eligibility/tree"
)

// candidate is a function with the parameter types that a call's arguments would meet.
type candidate struct {
	function *tree.Function
	params   []*tree.Type
}

// candidateFor lines a function up with a call, through variadic parameters, defaults and names.
func (b *binder) candidateFor(f *tree.Function, count int, argNames []string) (candidate, bool) {
	oids := slices.Clone(f.Params)
	switch {
	case f.Variadic != 0 && count >= len(oids):
		oids = append(oids[:len(oids)-1], slices.Repeat([]uint32{f.Variadic}, count-len(oids)+1)...)
	case count > len(oids) || count < len(oids)-f.Defaults:
		return candidate{}, false
	}
	c := candidate{function: f}
	for i := range count {
		at := i
		if argNames != nil && argNames[i] != "" {
			if at = slices.Index(f.ParamNames, argNames[i]); at < 0 {
				return candidate{}, false
			}
		}
		c.params = append(c.params, b.typeOf(oids[at]))
	}
	return c, true
}

// choose follows "Type Conversion" in PostgreSQL's manual. It returns every candidate that is left.
func (b *binder) choose(candidates []candidate, args []*tree.Type) []candidate {
	if exact := withParams(candidates, args); len(exact) > 0 {
		return exact
	}
	candidates = slices.DeleteFunc(candidates, func(c candidate) bool { return !b.accepts(c, args) })
	candidates = mostMatches(candidates, args, func(param, arg *tree.Type) bool { return param == arg })
	candidates = mostMatches(candidates, args, func(param, arg *tree.Type) bool {
		return param == arg || param.Preferred && param.Category == arg.Category
	})
	if len(candidates) > 1 {
		candidates = byCategoryOfUnknowns(candidates, args)
	}
	known := slices.Compact(slices.DeleteFunc(slices.Clone(args), func(t *tree.Type) bool { return t.Is("unknown") }))
	if len(candidates) > 1 && len(known) == 1 {
		assumed := slices.Repeat(known, len(args))
		candidates = slices.DeleteFunc(candidates, func(c candidate) bool { return !b.accepts(c, assumed) })
	}
	return candidates
}

// unshadowed drops each variadic candidate whose parameters another has as they stand.
func unshadowed(candidates []candidate) []candidate {
	return slices.DeleteFunc(slices.Clone(candidates), func(c candidate) bool {
		return c.function.Variadic != 0 && slices.ContainsFunc(candidates, func(o candidate) bool {
			return o.function.Variadic == 0 && o.function.Schema == c.function.Schema && slices.Equal(o.params, c.params)
		})
	})
}

func withParams(candidates []candidate, types []*tree.Type) []candidate {
	return slices.DeleteFunc(slices.Clone(candidates), func(c candidate) bool { return !slices.Equal(c.params, types) })
}

func mostMatches(candidates []candidate, args []*tree.Type, match func(param, arg *tree.Type) bool) []candidate {
	var best []candidate
	most := 0
	for _, c := range candidates {
		count := 0
		for i, arg := range args {
			if !arg.Is("unknown") && match(c.params[i], arg) {
				count++
			}
		}
		if count > most {
			best, most = nil, count
		}
		if count == most {
			best = append(best, c)
		}
	}
	return best
}

// byCategoryOfUnknowns reads each bare literal as a string if it can, and as a preferred type.
func byCategoryOfUnknowns(candidates []candidate, args []*tree.Type) []candidate {
	kept := slices.Clone(candidates)
	for i, arg := range args {
		if !arg.Is("unknown") {
			continue
		}
		category := candidates[0].params[i].Category
		if slices.ContainsFunc(candidates, func(c candidate) bool { return c.params[i].Category == "S" }) {
			category = "S"
		} else if slices.ContainsFunc(candidates, func(c candidate) bool { return c.params[i].Category != category }) {
			return candidates
		}
		preferred := slices.ContainsFunc(candidates, func(c candidate) bool {
			return c.params[i].Category == category && c.params[i].Preferred
		})
		kept = slices.DeleteFunc(kept, func(c candidate) bool {
			return c.params[i].Category != category || preferred && !c.params[i].Preferred
		})
	}
	if len(kept) == 0 {
		return candidates
	}
	return kept
}

func polymorphic(t *tree.Type) bool { return t.IsPseudo() && strings.HasPrefix(t.Builtin, "any") }

func (b *binder) accepts(c candidate, args []*tree.Type) bool {
	for i, param := range c.params {
		base, _ := b.base(param.OID, -1)
		if !polymorphic(param) && !b.implicit(args[i], base) && (!param.Is("record") || args[i].Kind != "c") {
			return false
		}
	}
	_, ok := b.bindings(c.params, args)
	return ok
}

// bindings are the types that a call gives to the two families of polymorphic parameters.
// Each may have a range or a multirange of it.
type bindings struct{ element, compatible, span, compatibleSpan *tree.Type }

func (b *binder) bindings(params, args []*tree.Type) (bound bindings, ok bool) {
	var compatible []*tree.Type
	for i, param := range params {
		t := args[i]
		if !polymorphic(param) || param.Is("any") || t.Is("unknown") {
			continue
		}
		switch name := param.Builtin; {
		case strings.HasSuffix(name, "range"):
			if t.Category != "R" || (t.Kind == "m") != strings.HasSuffix(name, "multirange") {
				return bound, false
			}
			span := &bound.span
			if strings.HasPrefix(name, "anycompatible") {
				span = &bound.compatibleSpan
			}
			if *span != nil && (*span).Range != t.Range {
				return bound, false
			}
			*span, t = t, b.subtype(t)
		case strings.HasSuffix(name, "nonarray") && t.Element != 0, name == "anyenum" && !t.IsEnum():
			return bound, false
		case name == "anyarray", name == "anycompatiblearray":
			if t.Element == 0 {
				return bound, false
			}
			t = b.element(t)
		}
		if strings.HasPrefix(param.Builtin, "anycompatible") {
			compatible = append(compatible, t)
		} else if bound.element != nil && bound.element != t {
			return bound, false
		} else {
			bound.element = t
		}
	}
	if bound.compatible = b.commonOf(compatible); bound.compatibleSpan != nil && bound.compatible != b.subtype(bound.compatibleSpan) {
		return bound, false
	}
	needsEnum := slices.ContainsFunc(params, func(t *tree.Type) bool { return t.Is("anyenum") })
	return bound, bound.compatible != nil && (!needsEnum || bound.element != nil && bound.element.IsEnum())
}

func (b *binder) subtype(span *tree.Type) *tree.Type {
	t, _ := b.base(span.Subtype, -1)
	return t
}

// actual replaces a polymorphic type by what it stands for, or by nil if that is not known.
func (b *binder) actual(t *tree.Type, bound bindings) *tree.Type {
	span := bound.span
	if strings.HasPrefix(t.Builtin, "anycompatible") {
		span = bound.compatibleSpan
	}
	switch {
	case t.Is("anyelement", "anynonarray", "anyenum"):
		return bound.element
	case t.Is("anyarray") && bound.element != nil:
		return b.arrayOf(bound.element)
	case t.Is("anycompatible", "anycompatiblenonarray"):
		return bound.compatible
	case t.Is("anycompatiblearray"):
		return b.arrayOf(bound.compatible)
	case t.Is("anyrange", "anycompatiblerange") && span != nil:
		return b.typeOf(span.Range)
	case t.Is("anymultirange", "anycompatiblemultirange") && span != nil:
		return b.typeOf(span.Multirange)
	case polymorphic(t):
		return nil
	}
	return t
}
