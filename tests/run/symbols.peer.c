int common_value;
int weak_value = 100;
int overridden(void) { return 200; }
int peer_array[] = {1, 2, 300};

__attribute__((visibility("hidden"))) extern int hidden_value;
int protected_function(void), other_name(int);

int peer_sum(void) { return common_value + hidden_value + protected_function() + other_name(1000); }
