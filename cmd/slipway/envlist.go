package main

import (
	"encoding/csv"
	"regexp"
	"strings"
)

// envList is a flag that may repeat. As in sealos a comma separates items, but here only before another KEY=,
// and never inside quotes, so that a value can hold one.
type envList []string

var (
	quotedOrItem = regexp.MustCompile(`"[^"]*"|'[^']*'|,[A-Za-z_][\w.-]*=`)
	quotedItem   = regexp.MustCompile(`^"[A-Za-z_][\w.-]*=`)
)

func (l *envList) Type() string   { return "KEY=value" }
func (l *envList) String() string { return "" }

func (l *envList) Set(value string) error {
	if quotedItem.MatchString(value) {
		items, err := csv.NewReader(strings.NewReader(value)).Read()
		*l = append(*l, items...)
		return err
	}
	start := 0
	for _, found := range quotedOrItem.FindAllStringIndex(value, -1) {
		if strings.HasPrefix(value[found[0]:], ",") {
			*l, start = append(*l, value[start:found[0]]), found[0]+1
		}
	}
	*l = append(*l, value[start:])
	return nil
}
