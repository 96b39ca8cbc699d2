from collaboost._cli.main import main

if __name__ == "__main__":  # A worker process may import this module.
    main()
