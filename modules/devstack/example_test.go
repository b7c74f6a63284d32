package devstack_test

import (
	"fmt"
	"log"
	"maps"
	"slices"

	"github.com/lastcall/lastcall/modules/devstack"
)

func ExampleStart() {
	stack, err := devstack.Start(devstack.SQL, devstack.Redis)
	if err != nil {
		log.Fatal(err)
	}
	defer stack.Close()

	settings := stack.Settings()
	fmt.Println(slices.Sorted(maps.Keys(settings)))
	// Output: [redis.addrs sql.driver sql.dsn]
}
