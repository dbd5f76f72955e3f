package drift

import (
	"regexp"
	"strings"
	"unicode"
)

const (
	maxSettingRunes = 120
	maxValueRunes   = 80
)

// loss is a setting on the node that an upgrade would drop or replace.
type loss struct {
	setting string
	// value is the node's and replacement is kubeadm's. Each is empty unless it is safe to show.
	value, replacement string
	replaced           bool
}

func (l loss) String() string {
	text := bounded(l.setting, maxSettingRunes)
	if l.value != "" {
		text += "=" + bounded(l.value, maxValueRunes)
	}
	switch {
	case !l.replaced:
		return text + " would be lost"
	case l.replacement == "":
		return text + " would be changed"
	}
	return text + " would become " + bounded(l.replacement, maxValueRunes)
}

// bounded keeps a text short, and on one line.
func bounded(text string, limit int) string {
	runes := []rune(text)
	if len(runes) > limit {
		runes = append(runes[:limit], []rune("...")...)
	}
	for i, r := range runes {
		if !unicode.IsPrint(r) {
			runes[i] = ' '
		}
	}
	return string(runes)
}

var (
	// credentialName errs towards hiding: a name alone is still enough to find the setting.
	credentialName = regexp.MustCompile(`(?i)token|secret|pass|pwd|credential|key|bearer|header|auth($|[^eo])`)
	// login is greedy, since a password may hold any character.
	login = regexp.MustCompile(`(?s)^([a-zA-Z][a-zA-Z0-9+.-]*://)?.*@`)
)

// showableFlag returns what may be shown of a flag's value.
func showableFlag(name, value string) string {
	if credentialName.MatchString(name) && !strings.HasSuffix(name, "-file") {
		return ""
	}
	// A value may have named parts of its own, as a URL's query does.
	if last := strings.LastIndex(value, "="); last >= 0 && credentialName.MatchString(value[:last]) {
		return ""
	}
	return withoutLogin(value)
}

func withoutLogin(value string) string { return login.ReplaceAllString(value, "${1}***@") }
