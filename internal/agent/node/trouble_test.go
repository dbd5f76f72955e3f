package node

import (
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
)

func TestLastWordsEndWithThePanicAndNotItsStack(t *testing.T) {
	log := strings.Repeat("starting (again)\n", 20) + `panic: failed to open database

goroutine 146 [running]:
go.uber.org/zap/zapcore.(*CheckedEntry).Write(0xc000, {0xc001, 0x2, 0x2})
	go.uber.org/zap@v1.27.0/zapcore/entry.go:262 +0x24e
main.main()
	main.go:31 +0x28
created by go.etcd.io/etcd/server/v3/storage.OpenBackend in goroutine 1`
	words := lastWords(slices.Values(strings.Split(log, "\n")))
	NewWithT(t).Expect(words).To(Equal(append(slices.Repeat([]string{"starting (again)"}, 7), "panic: failed to open database")))
}

func TestLastWordsKeepSecretsOnTheNode(t *testing.T) {
	for line, want := range map[string]string{
		`container &Container{Name:db,Env:[]EnvVar{EnvVar{Name:KEY,Value:hunter2}}} start failed`: "container &Container{***",
		`proxy http://ops:hunter2@proxy.example refused`:                                          "proxy http://***proxy.example refused",
		`bad flag --oidc-client-secret=hunter2 given`:                                             "bad flag --oidc-client-secret=*** given",
		`{"password":"hunter2","msg":"failed"}`:                                                   `{"password":"***","msg":"failed"}`,
		`invalid bearer token: expired`:                                                           `invalid bearer token: expired`,
	} {
		NewWithT(t).Expect(lastWords(slices.Values([]string{line}))).To(ConsistOf(want))
	}
}
