# What `init` registers. A script is compiled on every run and an import only once, so this one is short.
import client  # type: ignore[import-not-found]


def recover(*request: object) -> object:
    import site  # the hook starts without site-packages, which only this slow path needs

    site.main()
    from kibitzer.hook import console

    return console.recover(*request)  # type: ignore[arg-type]


client.main(recover)
