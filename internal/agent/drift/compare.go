package drift

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
)

// object is a YAML mapping.
type object = map[string]any

// entries is a list whose entries are known by a name, and not by their place.
type entries map[string]any

// schema is what a comparison has to know of one kind of file. A setting is a path such as a.b[name].c.
type schema interface {
	// ignores is whether a difference comes about without anybody's doing. want is nil if kubeadm writes nothing.
	ignores(setting string, have, want any) bool
	// byDefault returns the value that applies where the setting is left out, or nil if there is none.
	byDefault(setting string, have any) any
	// same is whether two values that are spelt differently mean the same.
	same(setting, have, want string) bool
	// show returns what may be shown of a value.
	show(setting string, value any) string
}

// compare returns what is in have and not in want. What only want has is no loss.
func compare(s schema, setting string, have, want any) []loss {
	if have == nil || s.ignores(setting, have, want) {
		return nil
	}
	var losses []loss
	switch have := have.(type) {
	case object:
		want, _ := want.(object)
		for _, key := range slices.Sorted(maps.Keys(have)) {
			losses = append(losses, compare(s, field(setting, key), have[key], want[key])...)
		}
		return losses
	case entries:
		want, _ := want.(entries)
		for _, name := range slices.Sorted(maps.Keys(have)) {
			entry := setting + "[" + name + "]"
			if want[name] != nil {
				losses = append(losses, compare(s, entry, have[name], want[name])...)
			} else if !s.ignores(entry, have[name], nil) {
				losses = append(losses, loss{setting: entry, value: s.show(entry, have[name])})
			}
		}
		return losses
	}

	effective := want
	if effective == nil {
		effective = s.byDefault(setting, have)
	}
	if equal(s, setting, have, effective) {
		return nil
	}
	return []loss{{setting: setting, value: s.show(setting, have), replacement: s.show(setting, want), replaced: want != nil}}
}

// equal compares scalars, and lists as a whole: to lengthen a list of ciphers is to undo a choice.
func equal(s schema, setting string, have, want any) bool {
	list, isList := have.([]any)
	if !isList {
		return want != nil && (text(have) == text(want) || s.same(setting, text(have), text(want)))
	}
	other, _ := want.([]any)
	return slices.EqualFunc(list, other, func(a, b any) bool { return len(compare(s, setting+"[]", a, b)) == 0 })
}

func field(setting, key string) string {
	if setting == "" {
		return key
	}
	return setting + "." + key
}

// text spells a number alike whether or not it was quoted, and a large one without an exponent.
func text(value any) string {
	if number, ok := value.(float64); ok {
		return strconv.FormatFloat(number, 'f', -1, 64)
	}
	return fmt.Sprint(value)
}
