package wire

import (
	"fmt"
	"math/rand/v2"
	"strconv"
)

const (
	// UsersPerTown is how many users live in one town.
	UsersPerTown = 20
	// PeoplePerUser is how many people are stored for each user. Those of user u are numbered from u × PeoplePerUser.
	PeoplePerUser = 100
	// AccountsPerUser is how many of them, from the first, the user logs in as.
	AccountsPerUser = 5
)

// TownOf returns the town of the nth user, counting from 0.
func TownOf(user int) TownID { return TownID(user/UsersPerTown + 1) }

// Towns returns how many towns a number of users live in.
func Towns(users int) int { return int(TownOf(max(users, 1) - 1)) }

// Credentials are what a person logs in with.
type Credentials struct{ Login, Password string }

// LoginOf returns the login of the nth stored person, counting from 0.
func LoginOf(n int) string { return "member" + strconv.Itoa(n) }

// CredentialsOf returns the login and password of the nth stored person, who must be one of a user's accounts.
func CredentialsOf(seed uint64, n int) Credentials {
	return Credentials{Login: LoginOf(n), Password: fmt.Sprintf("%016x", rand.NewPCG(seed, uint64(n)).Uint64())}
}
