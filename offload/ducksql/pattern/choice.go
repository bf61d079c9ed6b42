package pattern

import "slices"

// OneWay reports that both engines choose the same match, and the same text for each group. PostgreSQL takes the
// longest, where RE2 takes the first that it finds.
//
// Those agree for a run of characters with greedy quantifiers, since of any two ways to match it, the later end of
// each step is a third. They also agree where a lead that holds optional groups, as in https?://(?:www\.)?, gets
// longer with each thing that it takes, and either nothing follows or a group does that begins a run to the end.
func (p *Pattern) OneWay() bool {
	lead := 0
	for i, t := range p.tokens {
		switch {
		case t.lazy, t.mark == "|", t.mark == "^" && i > 0, t.mark == "$" && i < len(p.tokens)-1:
			return false
		case t.mark == ")" && t.least == 0 && t.most == 1:
			lead = i + 1
		case t.mark == ")" && (t.least != 1 || t.most != 1), t.most == 0:
			return false
		}
	}
	rest := p.tokens[lead:]
	if lead > 0 && len(rest) > 0 && (rest[len(rest)-1].mark != "$" || len(rest) > 1 && rest[0].mark != "(") {
		return false
	}
	return grows(p.tokens[:lead])
}

// grows reports that wherever a lead may take a character or a group, nothing else in it could take that character.
func grows(lead []token) bool {
	for i, t := range lead {
		first, end := t.literal, i
		if opens(t) {
			if first, end = groupAt(lead, i); end < 0 {
				return false
			}
		}
		if t.mark != ")" && lead[end].least != lead[end].most && (first == 0 || mayStart(lead[end+1:], first)) {
			return false
		}
	}
	return true
}

func opens(t token) bool { return t.mark == "(" || t.mark == "(?:" }

// groupAt returns the character that a group must start with, or 0, and the place where it closes, or -1.
func groupAt(tokens []token, at int) (first rune, end int) {
	depth := 0
	end = slices.IndexFunc(tokens[at:], func(t token) bool {
		if opens(t) {
			depth++
		} else if t.mark == ")" {
			depth--
		}
		return depth == 0
	})
	if end < 0 {
		return 0, end
	}
	if next := tokens[at+1]; next.least > 0 {
		first = next.literal
	}
	return first, at + end
}

func mayStart(tokens []token, r rune) bool {
	for i := 0; i < len(tokens); i++ {
		first := tokens[i].literal
		if tokens[i].mark == ")" {
			continue
		}
		if opens(tokens[i]) {
			if first, i = groupAt(tokens, i); i < 0 {
				return true
			}
		}
		if first == 0 || first == r || tokens[i].least > 0 {
			return first == 0 || first == r
		}
	}
	return false
}

// MayBeEmpty is false only if every match has a character.
func (p *Pattern) MayBeEmpty() bool {
	for i := 0; i < len(p.tokens); i++ {
		switch t := p.tokens[i]; {
		case t.mark == "" && t.least > 0:
			return false
		case opens(t):
			if _, end := groupAt(p.tokens, i); p.tokens[end].least == 0 {
				i = end
			}
		}
	}
	return true
}

// HasOptionalGroup reports a group that a match may leave unset.
func (p *Pattern) HasOptionalGroup() bool {
	return slices.ContainsFunc(p.tokens, func(t token) bool { return t.mark == ")" && t.least == 0 })
}

// HasCaret reports an anchor at the start of the text.
func (p *Pattern) HasCaret() bool {
	return slices.ContainsFunc(p.tokens, func(t token) bool { return t.mark == "^" })
}
