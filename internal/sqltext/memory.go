package sqltext

import "accelproxy/internal/budget"

// Short is the longest text that costs little to parse: it is never refused for want of memory.
const Short = 4 << 10

// A parse was measured to take up to 430 bytes a token, in C and in Go together.
const bytesPerToken, bytesPerByte = 512, 8

// Reserve claims the memory that a statement's tree takes. The functions here do so while they run; whoever works
// on a tree for longer does so too.
func Reserve(sql string) (memory budget.Memory, err error) {
	if len(sql) > MaxBytes || len(sql) > Short && !memory.Grow(bytesPerToken*mostTokens(sql)+bytesPerByte*len(sql)) {
		return memory, ErrTooComplex
	}
	return memory, nil
}

// mostTokens counts words and marks, even those inside quotes.
func mostTokens(sql string) (count int) {
	for at := range len(sql) {
		if sql[at] > ' ' && (at == 0 || !inWord(sql[at]) || !inWord(sql[at-1])) {
			count++
		}
	}
	return count
}
