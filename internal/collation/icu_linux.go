package collation

/*
#cgo LDFLAGS: -ldl
#include <dlfcn.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#cgo noescape icu_compare
#cgo nocallback icu_compare

// ICU puts its major version in the name of each file and function, so it is found at run time. An error code
// above zero is a failure.
typedef int32_t (*icu_mapping)(void *, char *, int32_t, const char *, int32_t, int *);
typedef struct {
	void *collator, *cases;
	int (*compare)(void *, const char *, int32_t, const char *, int32_t, int *);
	icu_mapping lower, upper;
	int32_t (*tolower)(int32_t), (*toupper)(int32_t);
	int8_t (*isdigit)(int32_t), (*isspace)(int32_t), (*isalnum)(int32_t);
} icu_locale;

static void *icu_find(void *library, int major, const char *name, bool *found) {
	char symbol[64];
	snprintf(symbol, sizeof symbol, "%s_%d", name, major);
	void *function = dlsym(library, symbol);
	*found = *found && function;
	return function;
}

static bool icu_open(icu_locale *l, int major, const char *locale, const char *version) {
	char text[64];
	snprintf(text, sizeof text, "libicui18n.so.%d", major);
	void *library = dlopen(text, RTLD_NOW | RTLD_LOCAL);
	if (!library) return false;
	bool found = true;
#define FIND(name) icu_find(library, major, name, &found)
	void *(*open)(const char *, int *) = FIND("ucol_open");
	void *(*open_cases)(const char *, uint32_t, int *) = FIND("ucasemap_open");
	void (*version_of)(void *, uint8_t *) = FIND("ucol_getVersion");
	void (*spell)(const uint8_t *, char *) = FIND("u_versionToString");
	l->compare = FIND("ucol_strcollUTF8"), l->lower = FIND("ucasemap_utf8ToLower"), l->upper = FIND("ucasemap_utf8ToUpper");
	l->tolower = FIND("u_tolower"), l->toupper = FIND("u_toupper");
	l->isdigit = FIND("u_isdigit"), l->isspace = FIND("u_isspace"), l->isalnum = FIND("u_isalnum");
	if (!found) return false;
	int error = 0;
	l->collator = open(locale, &error), l->cases = open_cases(locale, 0, &error);
	if (error > 0) return false;
	uint8_t numbers[4];
	version_of(l->collator, numbers);
	spell(numbers, text);
	return strcmp(text, version) == 0;
}

static int icu_compare(icu_locale *l, const char *a, int32_t m, const char *b, int32_t n) {
	int error = 0;
	return l->compare(l->collator, m ? a : "", m, n ? b : "", n, &error);
}

// icu_map returns the length of the result, which is written only if it fits.
static int32_t icu_map(icu_locale *l, bool upper, char *to, int32_t room, const char *text, int32_t length) {
	int error = 0;
	return (upper ? l->upper : l->lower)(l->cases, to, room, length ? text : "", length, &error);
}

static int32_t icu_case(icu_locale *l, bool upper, int32_t c) { return (upper ? l->toupper : l->tolower)(c); }

static void icu_members(icu_locale *l, char class, const int32_t *c, bool *is, int count) {
	for (; count > 0; count--, c++) *is++ = class == 'd' ? l->isdigit(*c) : class == 's' ? l->isspace(*c) : *c == '_' || l->isalnum(*c);
}
*/
import "C"

import (
	"fmt"
	"slices"
)

// The major versions of ICU that are looked for.
const oldestICU, newestICU = 60, 99

type icu struct{ locale *C.icu_locale }

func openICU(spec Spec) (provider, error) {
	for major := newestICU; major >= oldestICU; major-- {
		if locale := new(C.icu_locale); C.icu_open(locale, C.int(major), zeroEnded(spec.Collate), zeroEnded(spec.Version)) {
			return icu{locale}, nil
		}
	}
	return nil, fmt.Errorf("this machine has no ICU library with version %s of the collation %s", spec.Version, spec.Collate)
}

func (i icu) compare(a, b []byte) int {
	return int(C.icu_compare(i.locale, chars(a), C.int32_t(len(a)), chars(b), C.int32_t(len(b))))
}

func (i icu) appendCase(dst, text []byte, upper bool) []byte {
	for need := len(text) + 1; ; {
		dst = slices.Grow(dst, need)
		room := dst[len(dst):cap(dst)]
		if need = int(C.icu_map(i.locale, C.bool(upper), chars(room), C.int32_t(len(room)), chars(text), C.int32_t(len(text)))); need <= len(room) {
			return dst[:len(dst)+need]
		}
	}
}

func (i icu) caseOf(r rune, upper bool) rune {
	return rune(C.icu_case(i.locale, C.bool(upper), C.int32_t(r)))
}

func (i icu) members(class byte, among []rune) []bool {
	is := make([]bool, len(among))
	C.icu_members(i.locale, C.char(class), (*C.int32_t)(&among[0]), (*C.bool)(&is[0]), C.int(len(is)))
	return is
}
