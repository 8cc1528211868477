# What `init` registers. A script is compiled on every run and an import only once, so this one is two lines.
import client  # type: ignore[import-not-found]

client.main()
