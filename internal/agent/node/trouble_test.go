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
