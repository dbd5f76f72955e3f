package cli

import (
	"slices"
	"strings"
)

func pointers[T any](items []T) []*T {
	all := make([]*T, len(items))
	for i := range items {
		all[i] = &items[i]
	}
	return all
}

func values[T any](items []*T) []T {
	all := make([]T, len(items))
	for i, item := range items {
		all[i] = *item
	}
	return all
}

func where[T any](items []T, matches func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !matches(item) })
}

// distinct makes a list fit a field that is a set.
func distinct(names []string) (set []string) {
	for _, name := range names {
		if name = strings.TrimSpace(name); name != "" && !slices.Contains(set, name) {
			set = append(set, name)
		}
	}
	return set
}

func optional(args []string) string {
	if len(args) == 0 {
		return ""
	}
	return args[0]
}

func sameSet(a, b []string) bool {
	return slices.Equal(slices.Sorted(slices.Values(a)), slices.Sorted(slices.Values(b)))
}
