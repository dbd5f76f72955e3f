// Command node-init is the first process of a real node. It reads a boot.Config from its standard input.
package main

import (
	"encoding/json"
	"log"
	"os"

	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab/node/boot"
)

func main() {
	var config boot.Config
	if err := json.NewDecoder(os.Stdin).Decode(&config); err != nil {
		log.Fatalf("reading the node's configuration: %v", err)
	}
	log.Fatal(boot.Boot(config))
}
