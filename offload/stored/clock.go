package stored

import (
	"regexp"
	"slices"

	"accelproxy/internal/replica"
	"accelproxy/internal/sqltext"
)

// PostgreSQL reads the clock when it parses 'now' or 'today' as a time. Literals are searched for such words here, and
// operands on the node. So no text that is made in between may be parsed.

var (
	// timeType matches the types that a time can be parsed into, polymorphic ones included.
	timeType = regexp.MustCompile(`^(_?(date|time|timestamp|timestamptz|(date|ts|tstz)(multi)?range)|any[a-z]+)$`)
	// textMakers are the pure words that can cut, join or decode texts.
	textMakers = wordSet(`|| array_to_string bpchar btrim char character chr concat concat_ws encode format json jsonb left lpad ltrim nchar
normalize overlay regexp_match regexp_matches regexp_replace regexp_split_to_array regexp_split_to_table regexp_substr repeat
replace reverse right rpad rtrim split_part string_agg string_to_array substr substring to_char translate trim varchar
like_escape similar_to_escape`)
	// assigners are the words by which PL/pgSQL can set a variable, or declare one, without := or the name of a type.
	assigners = wordSet("alias for foreach into type")
)

// spellsClockWord takes a string constant as it is written, perhaps with escapes or over several lines.
func spellsClockWord(constant string) bool {
	targets := sqltext.ParseOne("SELECT " + constant).GetSelectStmt().GetTargetList()
	if len(targets) != 1 {
		return true
	}
	value := targets[0].GetResTarget().GetVal().GetAConst().GetSval().GetSval()
	return replica.ClockWord.MatchString(value)
}

// namesTimeType passes over the TIME of AT TIME ZONE.
func namesTimeType(words []string) bool {
	for i, word := range words {
		if timeType.MatchString(word) && wordAt(words, i+1) != "zone" {
			return true
		}
	}
	return false
}

// parsesMadeText reports whether a function could both make a text and parse one as a time. PL/pgSQL parses without a
// cast, in any assignment or RETURN.
func parsesMadeText(procedural bool, arguments, result, body []string) bool {
	makes, assigns := false, false
	for i, word := range body {
		isArgument := word[0] == '$' || slices.Contains(arguments, word)
		makes = makes || textMakers[word]
		assigns = assigns || assigners[word] || isArgument && slices.Contains([]string{":=", "=", "["}, wordAt(body, i+1))
	}
	return makes && (namesTimeType(body) || procedural && (namesTimeType(result) || assigns && namesTimeType(arguments)))
}

// zonesTimeOfDay reports whether a time of day could be given a zone, whose offset is then today's.
func zonesTimeOfDay(words []string) bool {
	var timeOfDay, zone bool
	for i, word := range words {
		next := wordAt(words, i+1)
		timeOfDay = timeOfDay || word == "make_time" || (word == "time" || word == "_time") && next != "zone"
		zone = zone || word == "timezone" || (word == "at" || word == "with") && (next == "time" || next == "local")
	}
	return timeOfDay && zone
}
