package bind

import (
	"slices"

	"github.com/jackc/pgx/v5/pgtype"
	pg "github.com/pganalyze/pg_query_go/v6"

	"accelproxy/eligibility/tree"
)

func isWindow(e *tree.Expr) bool { return e.Op == tree.Aggregate && e.Over.Window != nil }

// windows moves the window functions into a block of their own.
func (b *binder) windows(l *level) {
	if !l.has(isWindow) {
		return
	}
	block := b.passing(l)
	l.replace(func(e *tree.Expr) *tree.Expr {
		if isWindow(e) {
			return b.output(block, e)
		}
		return nil
	})
	l.source, l.filter = block, nil
}

// keepFirst keeps the rows that a ranking function puts among the first of their partition.
func (b *binder) keepFirst(l *level, ranking string, partition []*tree.Expr, count *tree.Expr) {
	order := slices.DeleteFunc(slices.Clone(l.order), func(key tree.Sort) bool {
		return slices.ContainsFunc(partition, key.Expr.Equal)
	})
	place := b.aggregate(ranking, &tree.Over{Window: &tree.Window{Partition: partition, Order: order}})
	block := b.passing(l)
	l.source = block
	l.filter = b.operator([]string{"pg_catalog", "<="}, b.output(block, place), count)
}

func (b *binder) window(def *pg.WindowDef, s *scope) *tree.Window {
	if def.Name != "" {
		def = s.windowNamed(def.Name)
	}
	w := &tree.Window{Frame: def.FrameOptions}
	for d := def; d != nil; d = s.windowNamed(d.Refname) {
		for _, e := range b.exprs(d.PartitionClause, s) {
			w.Partition = append(w.Partition, b.known(e))
		}
		w.Order = append(w.Order, b.sorts(d.OrderClause, func(n *pg.Node) *tree.Expr { return b.expr(n, s) })...)
	}
	w.Start, w.End = b.frameOffset(def.StartOffset, w, s), b.frameOffset(def.EndOffset, w, s)
	return w
}

func (s *scope) windowNamed(name string) *pg.WindowDef {
	for _, node := range s.windows {
		if def := node.GetWindowDef(); def.Name == name {
			return def
		}
	}
	return nil
}

func (b *binder) frameOffset(n *pg.Node, w *tree.Window, s *scope) *tree.Expr {
	if n == nil {
		return nil
	}
	e := b.expr(n, s)
	switch {
	case w.Frame&tree.FrameRange == 0:
		return b.coerce(e, b.typeOf(pgtype.Int8OID))
	case w.Order[0].Expr.Type.Is("float4", "float8"):
		return b.coerce(e, b.typeOf(pgtype.Float8OID))
	case w.Order[0].Expr.Type.Category == "D":
		return b.coerce(e, b.typeOf(pgtype.IntervalOID))
	}
	return b.coerce(e, b.commonType([]*tree.Expr{w.Order[0].Expr, e}))
}
