package collation

/*
#define _GNU_SOURCE
#include <locale.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <wctype.h>
#ifdef __GLIBC__
#include <gnu/libc-version.h>
#else
static const char *gnu_get_libc_version(void) { return "unknown"; }
#endif

#cgo noescape libc_compare
#cgo nocallback libc_compare

static locale_t libc_open(const char *collate, const char *ctype) {
	locale_t first = newlocale(LC_COLLATE_MASK, collate, NULL), both = first ? newlocale(LC_CTYPE_MASK, ctype, first) : NULL;
	if (first && !both) freelocale(first);
	return both;
}

// strcoll needs each text to end in a zero byte.
static int libc_compare(locale_t locale, const char *a, size_t m, const char *b, size_t n) {
	char near[2048], *room = m + n + 2 <= sizeof near ? near : malloc(m + n + 2);
	if (!room) abort();
	memcpy(room, a, m), room[m] = 0;
	memcpy(room + m + 1, b, n), room[m + 1 + n] = 0;
	int order = strcoll_l(room, room + m + 1, locale);
	if (room != near) free(room);
	return order;
}

static void libc_cases(locale_t locale, bool upper, int32_t *to, int count) {
	for (int c = 0; c < count; c++) to[c] = upper ? towupper_l(c, locale) : towlower_l(c, locale);
}

static void libc_members(locale_t locale, char class, const int32_t *c, bool *is, int count) {
	for (; count > 0; count--, c++)
		*is++ = class == 'd' ? iswdigit_l(*c, locale) : class == 's' ? iswspace_l(*c, locale) : *c == '_' || iswalnum_l(*c, locale);
}
*/
import "C"

import (
	"fmt"
	"unicode/utf8"
	"unsafe"
)

// cased is past the last character that has a case.
const cased = 0x20000

func openProvider(spec Spec) (provider, error) {
	switch spec.Provider {
	case "c":
		return openLibc(spec)
	case "i":
		return openICU(spec)
	}
	return nil, fmt.Errorf("its provider is %q", spec.Provider)
}

type libc struct {
	locale       C.locale_t
	lower, upper [cased]rune
}

func openLibc(spec Spec) (provider, error) {
	if own := C.GoString(C.gnu_get_libc_version()); own != spec.Version {
		return nil, fmt.Errorf("the source has version %q of the GNU C library, and this machine %q", spec.Version, own)
	}
	l := &libc{locale: C.libc_open(zeroEnded(spec.Collate), zeroEnded(spec.Ctype))}
	if l.locale == nil {
		return nil, fmt.Errorf("the locale %s is not installed on this machine", spec.Collate)
	}
	var table [cased]rune
	C.libc_cases(l.locale, false, (*C.int32_t)(&table[0]), cased)
	l.lower = table
	C.libc_cases(l.locale, true, (*C.int32_t)(&table[0]), cased)
	l.upper = table
	return l, nil
}

func chars(text []byte) *C.char { return (*C.char)(unsafe.Pointer(unsafe.SliceData(text))) }

func zeroEnded(text string) *C.char { return chars(append([]byte(text), 0)) }

func (l *libc) compare(a, b []byte) int {
	return int(C.libc_compare(l.locale, chars(a), C.size_t(len(a)), chars(b), C.size_t(len(b))))
}

func (l *libc) appendCase(dst, text []byte, upper bool) []byte {
	for _, r := range string(text) {
		dst = utf8.AppendRune(dst, l.caseOf(r, upper))
	}
	return dst
}

func (l *libc) caseOf(r rune, upper bool) rune {
	switch {
	case r >= cased:
		return r
	case upper:
		return l.upper[r]
	}
	return l.lower[r]
}

func (l *libc) members(class byte, among []rune) []bool {
	is := make([]bool, len(among))
	C.libc_members(l.locale, C.char(class), (*C.int32_t)(&among[0]), (*C.bool)(&is[0]), C.int(len(is)))
	return is
}
