package ducksql

import "accelproxy/eligibility/tree"

// A money value is a count of the currency's smallest units. It is held as its text, which depends on lc_monetary.

// moneyAsStored reports whether the session prints money as the copy holds it.
func (p *printer) moneyAsStored() bool {
	return p.evaluateText(`pg_catalog.concat('-1234567.89'::pg_catalog.numeric::pg_catalog.money, 1::pg_catalog.money)`) == "-$1,234,567.89$1.00"
}

// cents is the count, from its text in any locale.
func cents(v value) string { return call("money_cents", v.sql) }

// money is the value of a count.
func (p *printer) money(cents string) value {
	if p.plan.CanFail = true; p.moneyAsStored() {
		return value{sql: call("money_text", cents), typ: tree.MoneyType}
	}
	const unit = "pg_catalog.power(10.0, pg_catalog.scale(1::pg_catalog.money::pg_catalog.numeric))"
	return p.ask(tree.MoneyType, nil, template("pg_catalog.numeric_div(%s, "+unit+")::pg_catalog.money"), value{sql: cents, typ: tree.Int8Type})
}
