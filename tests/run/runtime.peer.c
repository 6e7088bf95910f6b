__thread int theirs = 100;
__thread long their_array[4] = {1, 2, 3, 4};
