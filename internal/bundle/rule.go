package bundle

import "strings"

// leftOut stands in for a value whose presence matters.
const leftOut = "(left out)"

// rule returns what may be saved of a value from JSON, or nil for nothing. It leaves the value itself alone.
type rule func(value any) any

// with gives fields a rule each. A key may name several, with spaces between.
type with map[string]rule

// keep returns the rule for an object, or a list of them, that drops all but the named plain fields and the further ones.
func keep(names string, further ...with) rule {
	fields := with{}
	for _, group := range append(further, with{names: plain}) {
		for names, r := range group {
			for name := range strings.FieldsSeq(names) {
				fields[name] = r
			}
		}
	}
	return entries(func(name string, value any) any {
		if r := fields[name]; r != nil {
			return r(value)
		}
		return nil
	})
}

// entries returns the rule for an object, or a list of them, that asks a function about each field. An object stays
// even if it is empty, which may mean something.
func entries(safe func(name string, value any) any) rule {
	return each(func(value any) any {
		fields, isObject := value.(map[string]any)
		if !isObject {
			return nil
		}
		kept := map[string]any{}
		for name, value := range fields {
			if value = safe(name, value); value != nil {
				kept[name] = value
			}
		}
		return kept
	})
}

// each lets a rule take a list too.
func each(r rule) rule {
	return func(value any) any {
		items, isList := value.([]any)
		if !isList {
			return r(value)
		}
		kept := []any{}
		for _, item := range items {
			if item = r(item); item != nil {
				kept = append(kept, item)
			}
		}
		return kept
	}
}

var (
	// plain keeps names, numbers and the like. It drops an object, whose fields nobody has looked at.
	plain = each(func(value any) any {
		switch value.(type) {
		case string, bool, int64, float64:
			return value
		default:
			return nil
		}
	})

	// plainMap keeps a map of such values, whatever its keys.
	plainMap = entries(func(_ string, value any) any { return plain(value) })
)

// hidden keeps only that a value is there, and whether it is empty.
func hidden(value any) any {
	if value == nil || value == "" {
		return value
	}
	return leftOut
}

// text keeps a message, a log or a whole object of them, with every string masked.
func text(value any) any {
	switch value := value.(type) {
	case string:
		return mask(value)
	case map[string]any:
		return entries(func(_ string, value any) any { return text(value) })(value)
	case []any:
		var lines []string
		for _, item := range value {
			line, isLine := item.(string)
			if !isLine {
				return each(text)(value)
			}
			lines = append(lines, line)
		}
		if len(lines) == 0 {
			return value
		}
		// A key spans the lines of a log.
		var kept []any
		for line := range strings.SplitSeq(mask(strings.Join(lines, "\n")), "\n") {
			kept = append(kept, line)
		}
		return kept
	default:
		return value
	}
}
