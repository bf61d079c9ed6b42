package control

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"

	"accelproxy/frontend"
	"accelproxy/internal/settings"
	"accelproxy/internal/sqltext"
	"accelproxy/internal/wire"
)

// registers are Db2's names for the settings. A name comes before any that it begins with.
var registers = []struct {
	words   []string
	setting string
}{
	{[]string{"current", "query", "acceleration", "waitfordata"}, settings.WaitForDataName},
	{[]string{"current", "query", "acceleration"}, settings.ModeName},
	{[]string{"current", "refresh", "age"}, settings.RefreshAgeName},
	{[]string{"current", "accelerator"}, settings.AcceleratorName},
}

// checkSet refuses a value that PostgreSQL would accept unread.
func checkSet(set *pg.VariableSetStmt) frontend.Statement {
	name := strings.ToLower(set.GetName())
	if set.GetKind() != pg.VariableSetKind_VAR_SET_VALUE || !strings.HasPrefix(name, schema+".") {
		return nil
	}
	var values []string
	for _, arg := range set.Args {
		values = append(values, constant(arg.GetAConst()))
	}
	if err := check(name, strings.Join(values, ", ")); err != nil {
		return refused("", err)
	}
	return nil
}

func check(name, value string) error {
	err := new(settings.Settings).Set(name, value)
	if _, invalid := errors.AsType[*settings.Invalid](err); invalid {
		return wire.Errorf(invalidValue, "%v", err)
	}
	if err != nil {
		return wire.Errorf(undefinedObject, "%v", err)
	}
	return nil
}

func constant(c *pg.A_Const) string {
	if c.GetIval() != nil {
		return strconv.Itoa(int(c.GetIval().Ival))
	}
	return c.GetSval().GetSval() + c.GetFval().GetFval()
}

// looseSet reads what PostgreSQL's grammar refuses: Db2's spellings, and values such as ALL without quotes.
func looseSet(sql string) frontend.Statement {
	words := words(sql)
	if len(words) < 3 {
		return nil
	}
	set := &pg.VariableSetStmt{Kind: pg.VariableSetKind_VAR_SET_VALUE, IsLocal: words[1] == "local"}
	if words = words[1:]; set.IsLocal || words[0] == "session" {
		words = words[1:]
	}
	if set.Name, words = settingName(words); set.Name == "" {
		return nil
	}
	if len(words) > 0 && (words[0] == "=" || words[0] == "to") {
		words = words[1:]
	}
	if len(words) == 0 || slices.Contains(words, ";") {
		return nil
	}
	value := unquoted(strings.Join(words, " "))
	if words[0] == "default" && len(words) == 1 {
		value = ""
	}
	set.Args = []*pg.Node{pg.MakeAConstStrNode(value, 0)}
	sourceSQL, err := deparse(&pg.Node{Node: &pg.Node_VariableSetStmt{VariableSetStmt: set}})
	if err != nil {
		return nil
	}
	if err := check(set.Name, value); err != nil {
		return refused(sourceSQL, err)
	}
	return &statement{sourceSQL: sourceSQL}
}

// words returns a statement's tokens, in lower case unless quoted, without comments or final semicolons.
func words(sql string) (words []string) {
	tokens, _ := sqltext.Scan(sql)
	for _, t := range tokens {
		word := sql[t.Start:t.End]
		if !strings.ContainsAny(word, `'"$`) {
			word = strings.ToLower(word)
		}
		if t.Token != pg.Token_SQL_COMMENT && t.Token != pg.Token_C_COMMENT {
			words = append(words, word)
		}
	}
	for len(words) > 0 && words[len(words)-1] == ";" {
		words = words[:len(words)-1]
	}
	return words
}

func settingName(words []string) (name string, rest []string) {
	if len(words) > 3 && words[0] == schema && words[1] == "." {
		return schema + "." + words[2], words[3:]
	}
	for _, r := range registers {
		if n := len(r.words); len(words) >= n && slices.Equal(words[:n], r.words) {
			return r.setting, words[n:]
		}
	}
	return "", nil
}

// unquoted has the parser read a quoted value. Bare words stand for themselves.
func unquoted(value string) string {
	tree, err := sqltext.Parse("SET a.b = " + value)
	if err != nil {
		return value
	}
	if args := tree.Stmts[0].Stmt.GetVariableSetStmt().Args; len(args) == 1 && args[0].GetAConst() != nil {
		return constant(args[0].GetAConst())
	}
	return value
}

// show gives the default where PostgreSQL would give an error or an empty string.
func (s *session) show(name string) frontend.Statement {
	name = strings.ToLower(name)
	at := slices.Index(settings.Names[:], name)
	if at < 0 {
		return nil
	}
	fallback := settings.Defaults[at]
	if name == settings.ImportanceName && s.Importance != nil {
		fallback = s.Importance(s.client)
	}
	value := fmt.Sprintf("pg_catalog.current_setting('%s', true)", name)
	if name != settings.AcceleratorName {
		value = "pg_catalog.lower(" + value + ")"
	}
	sql := fmt.Sprintf(`SELECT COALESCE((SELECT v FROM (SELECT %s) s (v) WHERE v OPERATOR(pg_catalog.<>) ''), '%s') AS "%s"`, value, fallback, name)
	return &statement{
		sourceSQL: sql, tag: "SHOW",
		run: func(_ context.Context, backend wire.Backend, call wire.Call) (wire.Batch, error) {
			return answer(backend, call, wire.Request{SQL: sql})
		},
		declined: func(string) error { return nil },
	}
}
