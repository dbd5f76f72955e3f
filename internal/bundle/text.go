package bundle

import (
	"regexp"
	"strings"
	"unicode"
)

const (
	masked = "***"

	secretName = `(?i:token|secret|passw|passphrase|pwd|credential|signature|authorization|cookie|(?:api|access|private|certificate|client|secret|encryption)[-_]?key)[\w.-]*`
	itsValue   = `(?i:(?:bearer|basic|token) +)?(?:"(?:[^"\\\n]|\\.)*"|'[^'\n]*'|\S+)`
)

// secrets are masked after their first group.
var secrets = []*regexp.Regexp{
	// A failed hook's message quotes its output. A long message has lost its middle, and an event's may lack its end.
	regexp.MustCompile(`(Its last line was |\[\.\.\.\] ).*; status\.output has more`),
	regexp.MustCompile(`(Its last line was )".*`),
	// A container runtime quotes the command that it could not start.
	regexp.MustCompile(`(exit status \d+ \(\w+: ).*`),

	regexp.MustCompile(`(?s)()-----BEGIN [A-Z ]*PRIVATE KEY.*?(?:-----END [A-Z ]*-----|$)`),
	regexp.MustCompile(`(` + secretName + `\\?["']?[ \t]*[=:][ \t]*)` + itsValue),
	regexp.MustCompile(`(--[\w-]*` + secretName + ` +)` + itsValue),
	regexp.MustCompile(`(\b[Bb]earer +)\S+`),
	regexp.MustCompile(`()\beyJ[\w-]+\.[\w-]+\.[\w-]*`),   // A JSON Web Token.
	regexp.MustCompile(`(\b[a-z0-9]{6}\.)[a-z0-9]{16}\b`), // A bootstrap token.
}

var (
	// address has the scheme, the login, the host, the path and the query. A password may hold a slash or an at sign.
	address = regexp.MustCompile(`([a-zA-Z][a-zA-Z0-9+.-]*://)([^\s"/]*:[^\s"]*@|[^\s"/]*@)?([^\s"'/?#]*)([^\s"?#]*)([?#][^\s"]*)?`)

	// Any path but these may hold a token, as at some mirrors and every webhook.
	openRoot       = regexp.MustCompile(`^(/?|/release)[.,:;)']*$`)
	kubernetesPath = regexp.MustCompile(`^/(api/v1|apis|healthz?|livez|readyz|version|pods|run|var/run)\b`)
	// download is the part of any path that a source's layout gives.
	download = regexp.MustCompile(`/(v\d+\.\d+[^/]*/bin/linux/.*|stable-\d+\.\d+\.txt.*)$`)

	longWord = regexp.MustCompile(`[\w+/-]{32,}=*`)
)

// mask returns the text without what looks like a secret, and without what a terminal would obey.
func mask(text string) string {
	text = strings.Map(func(r rune) rune {
		if r == '\n' || r == '\t' || unicode.IsGraphic(r) {
			return r
		}
		return unicode.ReplacementChar
	}, text)
	// Most strings of a status are names, versions and times, which are not worth the patterns' time.
	if len(text) < 20 && !strings.ContainsAny(text, "=: ") {
		return text
	}
	text = address.ReplaceAllStringFunc(text, func(url string) string { return maskAddress(url, true) })
	for _, secret := range secrets {
		text = secret.ReplaceAllString(text, "${1}"+masked)
	}
	return longWord.ReplaceAllStringFunc(text, maskRandom)
}

// maskSource masks the address of a mirror or a proxy, whose path is none of Kubernetes' however it begins.
func maskSource(url string) string {
	return mask(address.ReplaceAllStringFunc(url, func(url string) string { return maskAddress(url, false) }))
}

func maskAddress(url string, mayBeKubernetes bool) string {
	parts := address.FindStringSubmatch(url)
	scheme, login, host, path, query := parts[1], parts[2], parts[3], parts[4], parts[5]
	if strings.ContainsAny(login, "?#") {
		return scheme + masked // It may be a host with a port, and the host the rest of a query.
	} else if login != "" {
		login = masked + "@"
	}
	tail := download.FindString(path)
	if root := strings.TrimSuffix(path, tail); !openRoot.MatchString(root) && (tail != "" || !mayBeKubernetes || !kubernetesPath.MatchString(root)) {
		path = "/" + masked + tail
	}
	if query != "" {
		query = "?" + masked
	}
	return scheme + login + host + path + query
}

// maskRandom tells base64 from a long name or a checksum by its capitals, of which it has two in five.
func maskRandom(word string) string {
	var upper, lower int
	for _, r := range word {
		if unicode.IsUpper(r) {
			upper++
		} else if unicode.IsLower(r) {
			lower++
		}
	}
	if lower > 0 && 5*upper >= len(word) {
		return masked
	}
	return word
}
