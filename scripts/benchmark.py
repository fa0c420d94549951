from bench import solving
import sys
if __name__=="__main__":
    for n in sys.argv[1:]: getattr(solving,n)()
