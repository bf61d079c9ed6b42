package tree

import "slices"

// Op is the kind of an expression.
type Op int

// The kinds, with what each uses of an Expr.
const (
	Ref       Op = iota // Column
	Literal             // Text
	Null                //
	Param               // Number
	Keyword             // Text, such as CURRENT_DATE or 'today'::pg_catalog.date
	Call                // Func(Args), an operator or a function; Names for named arguments
	Cast                // Args[0] to Type(Mods); to its own type it only changes the collation, and Text may name the inlined function
	And                 // Args
	Or                  // Args
	Not                 // Args[0]
	Test                // Args[0] IS Text
	Distinct            // Args[0] IS DISTINCT FROM Args[1], by Func
	In                  // Args[0] among Args[1:], by Func
	Any                 // Args[0] Func ANY, or ALL, of the array Args[1]
	Case                // Args: condition, result, ..., else
	Coalesce            // Args
	Extreme             // Text is GREATEST or LEAST of Args
	Array               // ARRAY[Args]
	Row                 // a record of Args, whose fields are Names, or a value of a composite Type; with All, one more Arg is NULL where the row is
	Subscript           // Args[0] with the subscripts in Text, such as [?][:?], where each ? is one of the other Args
	Field               // (Args[0]).Text
	Aggregate           // Func(Args) with Over, as an aggregate or a window function
	Pick                // Args[0] from any row of the group
	Grouping            // GROUPING(Args)
	Exists              // Query
	Scalar              // Query
	Compare             // Args[0] Func ANY, or ALL, of Query
	Once                // Value, which may read tables and so is evaluated just once; an array of its rows if it is a set
	Combine             // the aggregate Func from partial results: Args are a count and, if needed, a sum
)

// Expr is a typed expression.
type Expr struct {
	Op   Op
	Type *Type
	// Collation is the result's, and Input is the one that Func works under.
	Collation, Input *Collation
	// Explicit marks a collation that came from COLLATE.
	Explicit bool
	Args     []*Expr
	Column   *Column
	Func     *Function
	Text     string
	Number   int
	Mods     []int32
	Names    []string
	All      bool
	Over     *Over
	Query    *Select
	Value    *Expr
	// Element is the type of the items of the array in an Any, or the domain that a Cast checks.
	Element *Type
	// Constant expressions read no row.
	Constant bool
	// Size counts the nodes as printed: a shared operand counts each time.
	Size int
}

// Over is how an aggregate or a window function gathers its rows.
type Over struct {
	Distinct bool
	Filter   *Expr
	Order    []Sort
	// Within marks an ordered-set aggregate: Args are its direct arguments.
	Within bool
	Window *Window
}

// Window is a window's definition.
type Window struct {
	Partition []*Expr
	Order     []Sort
	// Frame holds PostgreSQL's FRAMEOPTION bits.
	Frame      int32
	Start, End *Expr
}

// Sort is one key of an ordering.
type Sort struct {
	Expr             *Expr
	Desc, NullsFirst bool
}

// Sealed fills in what follows from the operands.
func (e *Expr) Sealed() *Expr {
	e.Constant = e.Op != Ref && e.Op < Aggregate && (e.Func == nil || !e.Func.ReturnsSet)
	e.Size = 1
	for _, slot := range e.Operands() {
		e.Constant = e.Constant && (*slot).Constant
		e.Size += (*slot).Size
	}
	if e.Query != nil {
		for _, slot := range Places(e.Query) {
			e.Size += (*slot).Size
		}
	}
	return e
}

// Operands returns the place of each direct operand, outside subqueries.
func (e *Expr) Operands() []**Expr {
	slots := places(nil, e.Args)
	if o := e.Over; o != nil {
		slots = sortPlaces(present(slots, &o.Filter), o.Order)
		if w := o.Window; w != nil {
			slots = present(sortPlaces(places(slots, w.Partition), w.Order), &w.Start, &w.End)
		}
	}
	return slots
}

func places(slots []**Expr, list []*Expr) []**Expr {
	for i := range list {
		slots = append(slots, &list[i])
	}
	return slots
}

func sortPlaces(slots []**Expr, order []Sort) []**Expr {
	for i := range order {
		slots = append(slots, &order[i].Expr)
	}
	return slots
}

func present(slots []**Expr, optional ...**Expr) []**Expr {
	for _, slot := range optional {
		if *slot != nil {
			slots = append(slots, slot)
		}
	}
	return slots
}

// shallow returns a copy whose Operands can be set.
func (e *Expr) shallow() *Expr {
	c := *e
	c.Args = slices.Clone(e.Args)
	if e.Over != nil {
		over := *e.Over
		c.Over, over.Order = &over, slices.Clone(over.Order)
		if over.Window != nil {
			w := *over.Window
			over.Window, w.Partition, w.Order = &w, slices.Clone(w.Partition), slices.Clone(w.Order)
		}
	}
	return &c
}

// Replace returns a copy of e, with each outermost part for which swap gives a replacement replaced. It looks
// into neither constants nor subqueries.
func (e *Expr) Replace(swap func(*Expr) *Expr) *Expr {
	if e.Constant {
		return e
	}
	if other := swap(e); other != nil {
		return other
	}
	c := e.shallow()
	for _, slot := range c.Operands() {
		*slot = (*slot).Replace(swap)
	}
	return c
}

// FindIn reports whether match holds for any part of a source's expressions, subqueries included.
func FindIn(s Source, match func(*Expr) bool) bool {
	deep := func(e *Expr) bool { return match(e) || e.Query != nil && FindIn(e.Query, match) }
	return slices.ContainsFunc(Places(s), func(slot **Expr) bool { return (*slot).Find(deep) })
}

// Find reports whether match holds for e or for any part of it outside subqueries.
func (e *Expr) Find(match func(*Expr) bool) bool {
	return match(e) || slices.ContainsFunc(e.Operands(), func(slot **Expr) bool { return (*slot).Find(match) })
}

// Equal reports whether two expressions are the same.
func (e *Expr) Equal(o *Expr) bool {
	if e == o {
		return true
	}
	return e.Op == o.Op && e.Type == o.Type && e.Collation == o.Collation && e.Column == o.Column &&
		e.Func == o.Func && e.Text == o.Text && e.Number == o.Number && e.All == o.All && e.Element == o.Element && e.Query == o.Query &&
		(e.Op != Once || e.Value.Equal(o.Value)) &&
		len(e.Args) == len(o.Args) && slices.Equal(e.Mods, o.Mods) && slices.Equal(e.Names, o.Names) &&
		e.Over.alike(o.Over) &&
		slices.EqualFunc(e.Operands(), o.Operands(), func(a, b **Expr) bool { return (*a).Equal(*b) })
}

func (o *Over) alike(p *Over) bool {
	if o == nil || p == nil {
		return o == p
	}
	if o.Distinct != p.Distinct || o.Within != p.Within || !sameDirections(o.Order, p.Order) {
		return false
	}
	v, w := o.Window, p.Window
	if v == nil || w == nil {
		return v == w
	}
	return v.Frame == w.Frame && len(v.Partition) == len(w.Partition) && sameDirections(v.Order, w.Order)
}

func sameDirections(a, b []Sort) bool {
	return slices.EqualFunc(a, b, func(x, y Sort) bool { return x.Desc == y.Desc && x.NullsFirst == y.NullsFirst })
}

// The bits of Window.Frame.
const (
	FrameGiven = 1 << iota
	FrameRange
	FrameRows
	FrameGroups
	_
	FrameStartUnbounded
	_
	_
	FrameEndUnbounded
	FrameStartCurrent
	FrameEndCurrent
	FrameStartPreceding
	FrameEndPreceding
	FrameStartFollowing
	FrameEndFollowing
	FrameExcludeCurrent
	FrameExcludeGroup
	FrameExcludeTies
)
