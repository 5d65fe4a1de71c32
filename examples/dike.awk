# Stands for any program: reads "name value" lines, and prints the results in the same form.
{ given[$1] = $2 }
END {
    srand(given["seed"])
    for (year = 1; year <= 50; year++)
        if (2 + given["rise"] * year / 50 - given["storm"] * log(1 - rand()) > given["height"]) floods++
    print "floods", floods + 0
    print "cost", 10 * given["height"] ^ 2
}
